#include "gateway/credentials/secrets.hpp"

#include "audit/redaction.hpp"
#include "policy/config/credentials.hpp"
#include "policy/wire/saved_keys.hpp"
#include "sys/file.hpp"
#include "sys/spawn.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/wait.h>

namespace gateway {
namespace {

using Source = policy::Credential::Source;
using std::chrono::seconds;
constexpr size_t max_secret_size = 16U << 10;
constexpr seconds lifetime{300}, time_to_run{60};
// The agent decides when a secret is wanted, so it must not be able to have one fetched without pause.
constexpr seconds least_interval{2}, between_refusals{60};

// Its stderr is dropped, since that may hold the secret too.
Task<std::string> output_of(std::string command, sys::Environment environment) {
    const sys::Fd output = sys::memory_file("secret", "");
    const pid_t child = sys::spawn({"/bin/sh", {"sh", "-c", command}, environment, {-1, output.get(), -1}});
    const auto deadline = Clock::now() + time_to_run;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (Clock::now() > deadline) kill(-child, SIGKILL);
        co_await pause(Duration(5));
    }
    if (WIFSIGNALED(status))
        sys::fail("its command was killed; it has ", time_to_run.count(), " seconds, and no terminal");
    if (status != 0) sys::fail("its command ended with status ", WEXITSTATUS(status));
    co_return sys::read_regular(output, max_secret_size, "its output");
}

} // namespace

Secrets::Secrets(const policy::GatewayConfig& config, const Dialler& dialler, TlsContexts& tls)
    : config_(config), dialler_(dialler), tls_(tls), slots_(config.session.policy.credentials.size()) {
    for (const auto& [name, secret] : config.secrets) audit::keep_out_of_logs(std::string(sys::trim(secret)));
}

Task<Secret> Secrets::fetch(size_t index) {
    const policy::Credential& credential = config_.session.policy.credentials.at(index);
    Secret secret{"", Clock::now() + lifetime};
    if (credential.source == Source::oauth) {
        const std::string refused = slots_[index].is_refused ? slots_[index].secret.value : "";
        secret = co_await access_token(credential, refused, dialler_, tls_);
    } else if (credential.source == Source::command) {
        secret.value = co_await output_of(credential.from, config_.source_environment);
    } else if (credential.source == Source::file) {
        secret.value =
            sys::read_regular(sys::open_file(credential.from, O_PATH), max_secret_size, credential.from);
    } else if (config_.secrets.contains(credential.from)) {
        secret.value = config_.secrets.at(credential.from);
    } else {
        secret.value = sys::lookup(policy::load_keys(config_.session.saved_keys), credential.from);
    }
    secret.value = std::string(sys::trim(secret.value));
    if (secret.value.empty()) sys::fail("the secret is empty");
    if (sys::printable(secret.value) != secret.value)
        sys::fail("the secret must be one line of printable text");
    audit::keep_out_of_logs(secret.value);
    co_return secret;
}

Task<std::string> Secrets::get(size_t index) {
    Slot& slot = slots_.at(index);
    while (slot.busy) co_await pause(Duration(5));
    const bool stale = slot.is_refused || !slot.failure.empty() || Clock::now() >= slot.secret.good_until;
    if (stale && Clock::now() >= slot.fetched + least_interval) {
        slot.busy = true;
        try {
            slot.secret = co_await fetch(index);
            slot.failure.clear();
        } catch (const std::exception& error) {
            slot.failure =
                sys::cat(config_.session.policy.credentials[index].name(), " cannot be used: ", error.what());
        }
        slot.fetched = Clock::now();
        slot.busy = slot.is_refused = false;
    }
    if (!slot.failure.empty()) sys::fail(slot.failure);
    co_return slot.secret.value;
}

Task<> Secrets::await_refreshes() {
    for (size_t i = 0; i < slots_.size(); ++i)
        while (slots_[i].busy && config_.session.policy.credentials[i].source == Source::oauth)
            co_await pause(Duration(5));
}

Echoes Secrets::echoes(const std::string& server) const {
    Echoes echoes;
    for (size_t i = 0; i < slots_.size(); ++i)
        if (const std::string& secret = slots_[i].secret.value;
            !secret.empty() && !config_.session.policy.credentials[i].is_api_key() &&
            policy::is_among(server, config_.session.policy.credentials[i].hosts))
            echoes[secret] = policy::placeholder_of(config_.session, i);
    return echoes;
}

void Secrets::mark_refused(size_t index) {
    Slot& slot = slots_.at(index);
    if (Clock::now() < slot.last_refusal + between_refusals) return;
    slot.is_refused = true;
    slot.last_refusal = Clock::now();
}

} // namespace gateway
