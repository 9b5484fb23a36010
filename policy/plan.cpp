#include "policy/plan.hpp"

#include "policy/explain.hpp"
#include "policy/filesystem.hpp"
#include "policy/syscalls.hpp"
#include "policy/variables.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

namespace policy {
namespace {

void check_backend(const Policy& policy) {
    const Value& backend = policy.value("sandbox_backend");
    if (backend.text != "auto" && backend.text != "native")
        sys::fail(rule_name("sandbox_backend", backend), ": this release has no ", backend.text,
                  " backend; use auto or native");
}

// There is no gateway, so no network rule can hold. The admin's refuse the launch unless the admin file
// itself accepts an open network.
void check_network(const Policy& policy, sys::Strings& warnings) {
    const Value& fallback = policy.value("network_filter_fallback");
    const auto cannot_enforce = [&](Key key, const Value& rule) {
        const std::string message =
            sys::cat(rule_name(key, rule), " cannot be enforced: this release has no network filter");
        if (fallback.text != "open" || (rule.admin && (!fallback.admin || fallback.origin.empty())))
            sys::fail(message, R"(; to launch with an open network, )",
                      rule.admin || fallback.admin ? "the admin must set" : "set",
                      R"( network_filter_fallback = "open")");
        warnings.push_back(message + ", so the network is open");
    };
    if (const Value& mode = policy.value("network_filter_mode"); mode.text != "open")
        cannot_enforce("network_filter_mode", mode);
    if (const Value& mail = policy.value("network_mail_block"); mail.text == "on")
        cannot_enforce("network_mail_block", mail);
    if (const Values& rules = policy.list("network_blocklist"); !rules.empty())
        cannot_enforce("network_blocklist", *std::ranges::max_element(rules, {}, &Value::admin));
}

} // namespace

const Mount* Layout::mount_of(const std::string& path) const {
    const Mount* deepest = nullptr;
    for (const auto& mount : mounts)
        if (sys::within(path, mount.path)) deepest = &mount;
    return deepest;
}

sys::Environment Variables::applied_to(sys::Environment environment) const {
    for (const auto& name : removed) environment.erase(name);
    for (const auto& [name, value] : set) environment[name] = value;
    return environment;
}

std::string runtime_directory(uid_t uid) { return sys::cat("/run/user/", uid); }

Plan make_plan(const Session& session, const Host& host, const Installation& installation,
               const Needs& needs) {
    const Policy& policy = session.policy;
    Plan plan;
    check_backend(policy);
    check_network(policy, plan.warnings);
    plan_filesystem(plan, session, host, installation, needs);
    plan.variables = plan_variables(session, host, plan.layout, plan.warnings);
    plan.denied_syscalls = plan_syscalls(policy, plan.warnings);
    plan.process_limit = policy.number("sandbox_nproc_limit");
    plan.private_ipc = policy.flag("private_ipc");
    plan.layout.mounts.push_back({Mount::Kind::text, inside::rules,
                                  sys::encode(rules_of(session, host, plan)), "agent-sandbox itself"});
    return plan;
}

} // namespace policy
