// What a sandbox has in place of its secrets, and what keeps it from their sources.
#include "policy/config/credentials.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Source = Credential::Source;
constexpr size_t max_bundle_size = 8U << 20;

void guard_source(Planning& planning, Source source, const std::string& from, const std::string& name) {
    const bool is_command = source == Source::command;
    for (const auto& path : is_command ? paths_in(from, planning.session.home) : sys::Strings{from}) {
        if (agent_can_change(planning, path))
            sys::fail(name, " comes from ", path, ", which the sandbox can write; move that, for example to ",
                      planning.session.state_directory);
        const host::Route route = planning.host.resolve(path);
        // A refresh replaces the file, and a mount that hid the old one would not hide the new one.
        if (source == Source::oauth && planning.table.shows_host(sys::parent(route.path)))
            sys::fail(
                name,
                " has its token file in a directory that the sandbox can read; move it, for example to ",
                planning.session.state_directory);
        if (source == Source::file && planning.table.shows_host(sys::parent(route.path)))
            planning.plan.warnings.push_back(
                sys::cat(path, " is hidden, but a file that replaces it while the sandbox runs "
                               "is not; move it out of the directories that the sandbox can read"));
        if (!is_command && !route.exists())
            planning.plan.warnings.push_back(sys::cat(name, " cannot be used: there is no ", path));
        if (!is_command || (route.is_file() && !host::is_system_directory(route.path) && !route.is_program()))
            planning.table.hide(route, Reason(name), false, MountTable::IfMissing::nothing);
    }
}

sys::Environment source_environment(const Planning& planning) {
    sys::Environment environment = planning.session.source_environment;
    sys::Strings path = sys::split(sys::lookup(environment, "PATH"), ':');
    std::erase_if(path,
                  [&](const auto& it) { return !it.starts_with('/') || agent_can_change(planning, it); });
    // Those that another project's agent could have filled come last.
    const auto may_be_planted = [&](const auto& it) { return could_be_project(planning, it); };
    sys::Strings last;
    std::ranges::copy_if(path, std::back_inserter(last), may_be_planted);
    std::erase_if(path, may_be_planted);
    sys::append(path, last);
    path.emplace_back("/usr/bin");
    std::erase_if(environment, [&](const auto& it) {
        return it.first != "HOME" && it.second.starts_with('/') && agent_can_change(planning, it.second);
    });
    environment["PATH"] = sys::join(path, ":");
    return environment;
}

// Covers each certificate bundle that the sandbox can read with a copy, to which the session's authority is
// added later. A variable that names no such bundle is set to the system's.
void trust_authority(Planning& planning) {
    Injection& injection = planning.plan.injection;
    const auto cover = [&](const std::string& path) {
        if (!path.starts_with('/')) return false;
        const host::Route route = planning.host.resolve(path);
        if (sys::contains(injection.bundles, route.path)) return true;
        if (!route.is_file() || !planning.table.is(route.path, Mount::Kind::read_only)) return false;
        planning.table.put({Mount::Kind::text, route.path,
                            planning.host.read_exact(route.path, max_bundle_size) + "\n", "credentials"});
        injection.bundles.push_back(route.path);
        return true;
    };
    const auto* system = std::ranges::find_if(system_bundles, cover);
    const std::string fallback = system == system_bundles.end() ? inside::authority : *system;
    planning.table.put({Mount::Kind::text, inside::authority, "", "credentials"});
    injection.bundles.emplace_back(inside::authority);
    for (const char* name : trust_variables) {
        const std::string own = sys::lookup(planning.host.environment, name);
        injection.variables[name] = cover(own) ? planning.host.resolve(own).path : fallback;
    }
}

// git has no variable for a password, so it gets a helper that gives the placeholder.
void help_git(const Planning& planning, sys::Environment& variables) {
    const Session& session = planning.session;
    auto count = sys::to_number(sys::lookup(planning.host.environment, "GIT_CONFIG_COUNT")).value_or(0);
    const auto add = [&](const std::string& host, const std::string& helper) {
        variables[sys::cat("GIT_CONFIG_KEY_", count)] = sys::cat("credential.https://", host, ".helper");
        variables[sys::cat("GIT_CONFIG_VALUE_", count)] = helper;
        variables["GIT_CONFIG_COUNT"] = sys::cat(++count);
    };
    for (size_t i = 0; i < session.policy.credentials.size(); ++i)
        for (const auto& host : session.policy.credentials[i].hosts) {
            if (session.policy.credentials[i].is_api_key()) continue;
            add(host, ""); // drops the user's own helpers
            add(host, sys::cat("!printf 'username=x-access-token\\npassword=", placeholder_of(session, i),
                               "\\n'; :"));
        }
}

// An agent starts a browser by one of these. See gateway/listeners/login_callbacks.cpp.
void forward_callbacks(Planning& planning, const host::Installation& installation) {
    auto& [session, host, plan, table, homes] = planning;
    const bool has_agent =
        !plan.injection.logins.empty() ||
        std::ranges::any_of(session.agents, [](const Agent& it) { return !it.program.empty(); });
    if (!has_agent || plan.inputs.is_step) return;
    const std::string opener = sys::under(inside::programs, "xdg-open");
    table.put({Mount::Kind::read_only, opener,
               host.resolve(sys::under(installation.programs, "open-url")).path, "agent-sandbox itself"});
    plan.injection.variables["BROWSER"] = opener;
    plan.injection.forwards_callbacks = plan.network.capture == Network::Capture::own_namespace;
}

} // namespace

bool agent_can_change(const Planning& planning, const std::string& path) {
    const host::Route route = planning.host.try_resolve(path);
    const auto is_writable = [&](const std::string& step) {
        return planning.table.is(step, Mount::Kind::writable);
    };
    return is_writable(route.path) || std::ranges::any_of(route.links, is_writable, &host::Route::Link::path);
}

sys::Strings paths_in(std::string command, const std::string& home) {
    std::ranges::replace_if(command, [](char c) { return sys::includes("'\"`|;&<>()=", c); }, ' ');
    sys::Strings paths;
    for (std::string word : sys::words(command)) {
        for (const std::string_view prefix : {"~/", "$HOME/", "${HOME}/"})
            if (word.starts_with(prefix)) word = sys::under(home, word.substr(prefix.size()));
        if (word.starts_with('/')) paths.push_back(word);
    }
    return paths;
}

void guard_credentials(Planning& planning) {
    for (const auto& credential : planning.session.policy.credentials)
        if (credential.source != Source::environment)
            guard_source(planning, credential.source, credential.from, credential.name());
    if (const Channel& channel = planning.session.channel; !channel.kind.empty())
        guard_source(planning, channel.source, channel.from, channel.name());
    planning.plan.injection.source_environment = source_environment(planning);
}

void plan_injection(Planning& planning, const host::Installation& installation) {
    const auto& credentials = planning.session.policy.credentials;
    Injection& injection = planning.plan.injection;
    if (const Network& network = planning.plan.network;
        network.mode == Network::Mode::open || network.mode == Network::Mode::isolated) {
        if (network.mode == Network::Mode::open ? !credentials.empty() || !injection.logins.empty()
                                                : !std::ranges::all_of(credentials, &Credential::is_api_key))
            planning.plan.warnings.push_back(sys::cat("credentials are left out: the network is ",
                                                      network.mode_name(),
                                                      ", so nothing passes through the gateway"));
        return;
    }
    forward_callbacks(planning, installation);
    if (credentials.empty() && injection.logins.empty()) return;
    trust_authority(planning);
    help_git(planning, injection.variables);
    for (size_t i = 0; i < credentials.size(); ++i)
        for (const auto& name : credentials[i].variables)
            injection.variables[name] = placeholder_of(planning.session, i);
}

} // namespace policy
