#include "policy/plan/variables.hpp"

#include "policy/config/credentials.hpp"
#include "policy/config/logins.hpp"
#include "policy/config/toolchains.hpp"
#include "policy/model/api_keys.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

// Whether the sandbox can write to the directory that $TMPDIR names.
bool is_usable(const std::string& directory, const host::Host& host, const Layout& layout) {
    const std::string path = host.resolve(directory).path;
    const Mount* mount = layout.mount_of(path);
    return mount != nullptr && path == sys::tidy(directory) &&
           (mount->kind == Mount::Kind::writable ||
            (mount->kind == Mount::Kind::scratch && mount->path == path));
}

bool keeps_writes(const std::string& directory, const host::Host& host, const Layout& layout) {
    const Mount* mount = directory.starts_with('/') ? layout.mount_of(host.resolve(directory).path) : nullptr;
    return mount != nullptr && mount->keeps_writes();
}

// Has tools put their caches, and what they install, where the sandbox can write.
void direct_tools(Plan& plan, const Session& session, const host::Host& host) {
    sys::Environment& set = plan.variables.set;
    const auto is_left_alone = [&](const std::string& name) {
        return keeps_writes(sys::lookup(host.environment, name), host, plan.layout);
    };
    const auto is_shared = [&](const std::string& path) {
        const Mount* mount = plan.layout.mount_of(host.resolve(path).path);
        return mount != nullptr && mount->kind == Mount::Kind::writable;
    };
    if (const std::string cache = sys::under(session.home, uv_cache);
        keeps_writes(cache, host, plan.layout) && !is_left_alone("UV_CACHE_DIR") &&
        !sys::contains(session.policy.texts("home_writable"), ".cache/uv"))
        set["UV_CACHE_DIR"] = cache;
    // uv warns at every install that it cannot make hard links from one mount to another.
    if (!host.environment.contains("UV_LINK_MODE")) set["UV_LINK_MODE"] = "copy";
    if (plan.store.home.empty()) return;
    for (const auto& [name, value] : session.toolchains.variables)
        if (!is_shared(sys::lookup(host.environment, name))) set[name] = value;
    for (const auto& [name, usual] : {std::pair{"PIP_CACHE_DIR", ".cache/pip"}, {"CARGO_HOME", ".cargo"}})
        if (host.environment.contains(name) && !is_left_alone(name))
            set[name] = sys::under(session.home, usual);
}

} // namespace

void plan_variables(Plan& plan, const Session& session, const host::Host& host) {
    Variables& variables = plan.variables;
    const sys::Strings secrets = secret_variables(session.policy, host.environment);
    for (const auto& [name, value] : host.environment)
        if (rule_for_variable(session.policy, name, value).blocked || sys::contains(secrets, name))
            variables.removed.push_back(name);

    if (host.environment.contains(inside::root_variable))
        variables.removed.emplace_back(inside::root_variable);

    auto& set = variables.set;
    if (const std::string directory = sys::lookup(host.environment, "TMPDIR");
        !directory.empty() && !is_usable(directory, host, plan.layout))
        set["TMPDIR"] = "/tmp";
    direct_tools(plan, session, host);
    for (const auto& value : session.policy.list("sandbox_env")) {
        const std::string name = sys::before(value.text, '=');
        if (const auto rule = rule_for_variable(session.policy, name);
            rule.blocked && rule.admin && !value.admin)
            plan.warnings.push_back(sys::cat(name, " in ", reason_of("sandbox_env", value),
                                             " is not set: it falls under ", rule.reason));
        else
            set[name] = value.text.substr(name.size() + 1);
    }
    const std::string path = sys::lookup(set.contains("PATH") ? set : host.environment, "PATH");
    const std::string installed =
        plan.store.home.empty() ? "" : sys::cat(session.home, "/", install_prefix, "/bin:");
    set["PATH"] = sys::cat(inside::programs, ":", installed, path.empty() ? host::default_path : path);
    set["HOME"] = session.home;
    set["XDG_RUNTIME_DIR"] = host::runtime_directory(host.account.uid);
    set["SANDBOX_ACTIVE"] = "1";

    set["SANDBOX_PROJECT_DIR"] = session.project;
}

void note_readable_variables(Plan& plan, const Session& session, const host::Host& host) {
    for (const auto& name : session.policy.texts("allowed_env_vars")) {
        const bool is_key = std::ranges::any_of(sys::words("KEY TOKEN SECRET PASSWORD CREDENTIAL"),
                                                [&](const auto& word) { return sys::includes(name, word); });
        const bool is_set =
            plan.variables.set.contains(name) ||
            (!sys::lookup(host.environment, name).empty() && !sys::contains(plan.variables.removed, name));
        if (is_key && is_set && name != "PMI_SHARED_SECRET" && session.policy.credential_in(name) == nullptr)
            plan.injection.readable["$" + name] =
                find_api_key(name) == nullptr
                    ? "the gateway does not know where it goes; a [[credential]] can say"
                    : why_inside(session);
    }
}

} // namespace policy
