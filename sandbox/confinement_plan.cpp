// Apart from confinement.cpp, which slurmstepd loads, since this needs libseccomp.
#include "sandbox/confinement.hpp"
#include "sandbox/landlock.hpp"
#include "seccomp/filter.hpp"

namespace sandbox {

using Capture = policy::Network::Capture;

bool needs_broker(const policy::Plan& plan) {
    return plan.network.capture == Capture::notification || policy::relocates(plan.backend);
}

Confinement confinement_of(const policy::Plan& plan, bool one_task) {
    auto sockets = seccomp::Sockets::any;
    if (plan.network.capture == Capture::notification) sockets = seccomp::Sockets::brokered;
    if (plan.network.capture == Capture::cgroup) sockets = seccomp::Sockets::under_bpf;
    const bool sees_files = policy::relocates(plan.backend);
    const bool only_landlock = plan.backend == policy::Backend::landlock;
    const seccomp::Guards guards{
        .unix_connections = sees_files,
        .unix_datagrams = sees_files && plan.landlock_version < landlock_has::unix_sockets,
        .signals = only_landlock && plan.landlock_version < landlock_has::scopes,
        .truncation = only_landlock && plan.landlock_version < landlock_has::truncation,
        .host = only_landlock,
        .cgroups = plan.limits != policy::Limits{},
    };
    Confinement confinement{seccomp::compile_filter(plan.denied_syscalls, sockets, guards),
                            plan.own_limits,
                            plan.private_ipc,
                            one_task,
                            plan.variables,
                            plan.network.capture};
    if (needs_broker(plan))
        confinement.broker = (sees_files ? plan.root : "") + policy::inside::broker_socket;
    // Beside mounts, the first version costs more than it gives.
    if (only_landlock || plan.landlock_version >= landlock_has::renames)
        confinement.path_rules = plan.path_rules;
    confinement.landlock_version = plan.landlock_version;
    return confinement;
}

} // namespace sandbox
