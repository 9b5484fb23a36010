#include "policy/plan/variables.hpp"

#include "policy/config/credentials.hpp"
#include "policy/model/secret_shapes.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr const char* uv_cache = ".cache/uv-sandbox";

// WORDS are those of the name.
bool matches(const std::string& pattern, const std::string& name, const sys::Strings& words) {
    const std::string stem = pattern.substr(0, pattern.rfind('/'));
    if (pattern.ends_with("/w"))
        return std::ranges::any_of(words,
                                   [&](const auto& word) { return sys::glob_matches(stem, word, true); });
    return pattern.ends_with("/i") ? sys::glob_matches(stem, name, true) : sys::glob_matches(pattern, name);
}

// Inside, the directory may be missing or read-only, and then nothing could make a temporary file.
bool is_usable(const std::string& directory, const Host& host, const Layout& layout) {
    const std::string path = resolve(host, directory).path;
    const Mount* mount = layout.mount_of(path);
    return mount != nullptr && path == sys::tidy(directory) &&
           (mount->kind == Mount::Kind::writable ||
            (mount->kind == Mount::Kind::scratch && mount->path == path));
}

} // namespace

VariableRule rule_for_variable(const Policy& policy, const std::string& name,
                               std::optional<std::string_view> value) {
    if (name == ticket_variable || name == "SLURM_JWT" || name.starts_with("SLURM_SACK_"))
        return {true, "the built-in rule for Slurm's keys and config", true};
    if (name.starts_with(job_variable)) return {};

    VariableRule rule;
    if (value && holds_secret(*value))
        rule = {true, "the built-in rule for values that hold a password or token", false, true};
    const auto block = [&](Key key, const Value& entry) {
        if (!rule.admin) rule = {true, sys::cat(entry.text, " in ", rule_name(key, entry)), entry.admin};
    };
    const sys::Strings words = value && is_switch(*value) ? sys::Strings{} : secret_bearing_words(name);
    for (const auto& entry : policy.list("blocked_env_patterns"))
        if (matches(entry.text, name, words)) block("blocked_env_patterns", entry);
    for (const auto& entry : policy.list("blocked_env_vars"))
        if (entry.text == name) block("blocked_env_vars", entry);
    for (const auto& entry : policy.list("allowed_env_vars"))
        if (entry.text == name && rule.blocked && (entry.admin || !rule.admin))
            return {false, rule_name("allowed_env_vars", entry), entry.admin};
    return rule;
}

void plan_variables(Plan& plan, const Session& session, const Host& host) {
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
        const std::string name = value.text.substr(0, value.text.find('='));
        if (const auto rule = rule_for_variable(session.policy, name);
            rule.blocked && rule.admin && !value.admin)
            plan.warnings.push_back(sys::cat(name, " in ", rule_name("sandbox_env", value),
                                             " is not set: it falls under ", rule.reason));
        else
            set[name] = value.text.substr(name.size() + 1);
    }
    const std::string path = sys::lookup(set.contains("PATH") ? set : host.environment, "PATH");
    set["PATH"] = sys::cat(inside::programs, ":", path.empty() ? default_path : path);
    set["HOME"] = session.home;
    set["XDG_RUNTIME_DIR"] = runtime_directory(host.account.uid);
    set["SANDBOX_ACTIVE"] = "1";

    set["SANDBOX_PROJECT_DIR"] = session.project;
}

} // namespace policy
