#include "policy/plan/plan.hpp"

#include "policy/model/syscalls.hpp"
#include "policy/plan/containers.hpp"
#include "policy/plan/explain.hpp"
#include "policy/plan/fallback/relocation.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "policy/plan/variables.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

namespace policy {
namespace {

void note_unenforced(Plan& plan, const Policy& policy, const host::Host& host, const PlanInputs& inputs) {
    sys::Strings links = plan.layout.pins;
    std::erase_if(links,
                  [&](const std::string& path) { return host.inspect(path).type != host::FileType::link; });
    sys::Strings parts{inputs.backend_warning, unenforced_rules(plan.backend, policy, links)};
    std::erase(parts, "");
    sys::append(plan.warnings, parts);
    plan.unenforced = sys::join(parts, "; ");
}

// Landlock guards the sockets only for a single task, since tasks that apply it separately cannot read each
// other's memory. And only with the native backend: another backend's rule for a writable directory, such as
// the scratch home, would also open the sockets of the read-only grants below it. Any rule for files
// forbids mounting.
SocketGuard choose_socket_guard(const Plan& plan, const Captures& captures) {
    const PlanInputs& inputs = plan.inputs;
    if (inputs.backend == BackendKind::native && !plan.allows_mounts && inputs.one_task &&
        inputs.landlock_version >= landlock_has::unix_sockets)
        return SocketGuard::landlock;
    return captures.notification || relocates(inputs.backend) ? SocketGuard::broker : SocketGuard::masks;
}

// Under the plugin, a later one could take the task elsewhere by setns. Apptainer needs that call to join an
// instance.
void plan_namespaces(Plan& plan, const Session& session, const host::Host& host, const PlanInputs& inputs) {
    plan.allows_mounts = obstacle_to_containers(session, host, inputs).empty();
    const sys::Strings blocked = session.policy.texts("blocked_syscalls");
    if (plan.allows_mounts)
        std::erase_if(plan.denied_syscalls, [&](const std::string& name) {
            return sys::is_one_of(name, "mount umount2") && !sys::contains(blocked, name);
        });
    plan.brokers_mounts =
        inputs.is_under_plugin && plan.allows_mounts && plan.can_broker && inputs.may_join_namespaces;
    if (inputs.is_under_plugin && !plan.brokers_mounts && !sys::contains(plan.denied_syscalls, "setns"))
        plan.denied_syscalls.emplace_back("setns");
}

Limits limits_of(const Policy& policy) {
    const double cores = policy.amount("cpu_limit");
    return {static_cast<unsigned long>(policy.amount("memory_limit")),
            cores == 0 ? 0 : static_cast<unsigned long>(std::clamp(cores, 0.01, 1e6) * 1000),
            policy.number("pids_limit")};
}

} // namespace

const Mount* Layout::mount_of(const std::string& path) const {
    const Mount* deepest = nullptr;
    for (const auto& mount : mounts)
        if (sys::within(path, mount.path)) deepest = &mount;
    return deepest;
}

std::string Store::key_of(const std::string& path) const {
    return sys::within_any(path, with_logins) ? "/with-logins" + path : path;
}

sys::Environment Variables::applied_to(sys::Environment environment) const {
    for (const auto& name : removed) environment.erase(name);
    for (const auto& [name, value] : set) environment[name] = value;
    return environment;
}

Plan make_plan(const Session& session, const host::Host& host, const host::Installation& installation,
               const PlanInputs& inputs) {
    const Policy& policy = session.policy;
    Plan plan;
    plan.inputs = inputs;
    plan.backend = inputs.backend;
    plan.root = inputs.root;
    plan.landlock_version = inputs.landlock_version;
    plan.denied_syscalls = plan_syscalls(policy, plan.warnings);

    Captures captures = inputs.captures;
    // No filter sees the sockets and connections that io_uring makes.
    if (!sys::contains(plan.denied_syscalls, "io_uring_setup"))
        captures.notification = captures.cgroup = false;
    plan.network = plan_network(policy, captures, plan.warnings);
    plan.network.launch_addresses = session.launch_addresses;
    plan.network.published = session.published;
    plan.network.slurm_ports = inputs.slurm_ports;
    if (inputs.is_step && plan.network.capture == Network::Capture::own_namespace)
        for (const auto& address : host.addresses())
            if (!address.is_loopback()) plan.network.node_addresses.push_back(address.text());
    plan.can_broker = captures.notification;
    plan_namespaces(plan, session, host, inputs);
    plan.socket_guard = choose_socket_guard(plan, captures);
    plan.staging_directory = session.jobs_directory();
    plan.brokers_ids = inputs.has_user_namespace && inputs.captures.notification;
    plan_filesystem(plan, session, host, installation, inputs);
    plan_variables(plan, session, host);
    for (const auto& [name, value] : network_variables(policy, plan.network)) {
        if (!value.empty()) plan.variables.set[name] = value;
        if (value.empty() && host.environment.contains(name)) plan.variables.removed.push_back(name);
    }
    for (const auto& [name, value] : plan.injection.variables) plan.variables.set[name] = value;
    note_readable_variables(plan, session, host);
    if (plan.allows_mounts) direct_containers(plan, session, host);
    // An engine's containers would run outside the job's allocation.
    plan.docker = policy.flag("docker") && !inputs.is_step;
    if (plan.docker) plan.variables.set["DOCKER_BUILDKIT"] = "0";
    if (plan.docker) plan.variables.set["DOCKER_HOST"] = sys::cat("unix://", inside::docker_socket);
    plan.variables.set["SANDBOX_BACKEND"] = name_of(plan.backend);
    plan.own_limits.processes = policy.number("sandbox_nproc_limit");
    if (!inputs.is_step) plan.limits = limits_of(policy); // Slurm limits a job
    if (plan.backend != BackendKind::native) note_unenforced(plan, policy, host, inputs);
    if (inputs.lacks_room)
        plan.unenforced +=
            sys::cat(plan.unenforced.empty() ? "" : "; ", host.name,
                     " has no room for temporary files, so this step has a /tmp of its own, in memory");
    plan.private_ipc = policy.flag("private_ipc");
    plan.layout.mounts.push_back({Mount::Kind::text, inside::rules,
                                  sys::encode(rules_of(session, host, plan)), "agent-sandbox itself"});
    if (relocates(plan.backend)) relocate(plan, session, host);
    if (plan.backend != BackendKind::native) plan.path_rules = plan_path_rules(plan, host);
    return plan;
}

} // namespace policy
