#include "policy/plan/variables.hpp"

#include "policy/config/credentials.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr const char* uv_cache = ".cache/uv-sandbox";

// Whether the sandbox can write to the directory that $TMPDIR names.
bool is_usable(const std::string& directory, const host::Host& host, const Layout& layout) {
    const std::string path = host.resolve(directory).path;
    const Mount* mount = layout.mount_of(path);
    return mount != nullptr && path == sys::tidy(directory) &&
           (mount->kind == Mount::Kind::writable ||
            (mount->kind == Mount::Kind::scratch && mount->path == path));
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
    // Outside, uv runs what is in its cache, so sandboxes have one of their own.
    if (const sys::Strings writable = session.policy.texts("home_writable");
        sys::contains(writable, uv_cache) && !sys::contains(writable, ".cache/uv") &&
        !host.environment.contains("UV_CACHE_DIR"))
        set["UV_CACHE_DIR"] = sys::under(session.home, uv_cache);
    // uv warns at every install that it cannot make hard links from one mount to another.
    if (!host.environment.contains("UV_LINK_MODE")) set["UV_LINK_MODE"] = "copy";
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
    set["PATH"] = sys::cat(inside::programs, ":", path.empty() ? host::default_path : path);
    set["HOME"] = session.home;
    set["XDG_RUNTIME_DIR"] = host::runtime_directory(host.account.uid);
    set["SANDBOX_ACTIVE"] = "1";

    set["SANDBOX_PROJECT_DIR"] = session.project;
}

} // namespace policy
