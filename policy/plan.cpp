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
    plan.denied_syscalls = plan_syscalls(policy, plan.warnings);
    Captures captures = needs.captures;
    // No filter sees the sockets and connections that io_uring makes.
    if (!sys::contains(plan.denied_syscalls, "io_uring_setup"))
        captures.notification = captures.cgroup = false;
    plan.network = plan_network(policy, captures, plan.warnings);
    plan_filesystem(plan, session, host, installation, needs);
    plan.variables = plan_variables(session, host, plan.layout, plan.warnings);
    for (const auto& [name, value] : network_variables(policy, plan.network)) {
        if (!value.empty()) plan.variables.set[name] = value;
        if (value.empty() && host.environment.contains(name)) plan.variables.removed.push_back(name);
    }
    for (const auto& [name, value] : plan.injection.variables) plan.variables.set[name] = value;
    // An engine's containers would run outside the job's allocation.
    plan.docker = policy.flag("docker") && !needs.is_step;
    if (plan.docker) plan.variables.set["DOCKER_HOST"] = sys::cat("unix://", inside::docker_socket);
    plan.process_limit = policy.number("sandbox_nproc_limit");
    plan.private_ipc = policy.flag("private_ipc");
    plan.layout.mounts.push_back({Mount::Kind::text, inside::rules,
                                  sys::encode(rules_of(session, host, plan)), "agent-sandbox itself"});
    return plan;
}

} // namespace policy
