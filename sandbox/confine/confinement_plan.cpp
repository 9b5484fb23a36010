// Turns a plan into a Confinement. It needs libseccomp, so it is apart from confinement.cpp, which slurmstepd
// loads.
#include "sandbox/confine/confinement.hpp"
#include "sandbox/confine/landlock.hpp"
#include "seccomp/filter.hpp"
#include "sys/path.hpp"

namespace sandbox {

using Capture = policy::Network::Capture;

namespace {

// The paths where Landlock lets the sandbox connect to sockets that were bound outside it. A private
// directory is among them only if other sandboxes may share it, and has no read-only grant below it that
// the rule would open too.
sys::Strings socket_places(const policy::Plan& plan) {
    using Kind = policy::Mount::Kind;
    sys::Strings places = plan.sockets;
    places.emplace_back(inside::directory);
    for (const auto& mount : plan.layout.mounts) {
        const auto is_grant_in_it = [&](const policy::Mount& other) {
            return other.kind == Kind::read_only && sys::within(other.path, mount.path);
        };
        if (mount.kind == Kind::writable || (mount.is_private() && !mount.source.empty() &&
                                             std::ranges::none_of(plan.layout.mounts, is_grant_in_it)))
            places.push_back(mount.path);
    }
    return places;
}

bool brokers_connections(const policy::Plan& plan) {
    return plan.network.capture == Capture::notification || plan.socket_guard == policy::SocketGuard::broker;
}

} // namespace

bool needs_broker(const policy::Plan& plan) { return brokers_connections(plan) || plan.brokers_ids; }

Confinement confinement_of(const policy::Plan& plan, bool one_task) {
    auto sockets = seccomp::Sockets::any;
    if (plan.network.capture == Capture::notification) sockets = seccomp::Sockets::brokered;
    if (plan.network.capture == Capture::cgroup) sockets = seccomp::Sockets::under_bpf;
    const bool sees_files = policy::relocates(plan.backend);
    const bool only_landlock = plan.backend == policy::BackendKind::landlock;
    const seccomp::Guards guards{
        .unix_connections = brokers_connections(plan),
        .unix_datagrams = sees_files && plan.landlock_version < landlock_has::unix_sockets,
        .signals = only_landlock && plan.landlock_version < landlock_has::scopes,
        .truncation = only_landlock && plan.landlock_version < landlock_has::truncation,
        .host = only_landlock,

        // One would lack the mounts that guard the restricted paths in a later grant; see graft.cpp.
        .mount_namespaces = plan.backend == policy::BackendKind::native && !plan.allows_mounts,
        .mounts = plan.brokers_mounts && !sys::contains(plan.denied_syscalls, "mount"),

        .ids = plan.brokers_ids,
        .vsock = plan.network.capture == Capture::own_namespace,
    };
    const std::string filter = seccomp::compile_filter(plan.denied_syscalls, sockets, guards);
    Confinement confinement{filter,   plan.own_limits, plan.private_ipc,
                            one_task, plan.variables,  plan.network.capture};
    if (needs_broker(plan)) confinement.broker = (sees_files ? plan.root : "") + inside::broker_socket;
    // Landlock version 1 forbids moving files between directories. Skip its path rules if mounts already
    // confine the files.
    if (only_landlock || plan.landlock_version >= landlock_has::renames)
        confinement.path_rules = plan.path_rules;
    confinement.landlock_version = plan.landlock_version;
    confinement.allows_mounts = plan.allows_mounts;
    confinement.staging_directory = plan.staging_directory;
    if (plan.socket_guard == policy::SocketGuard::landlock) confinement.socket_places = socket_places(plan);
    return confinement;
}

// A Landlock domain of its own would keep it from signalling and tracing the sandbox's other processes. It
// gets one only where nothing else closes the host's sockets to it.
Confinement visitors_confinement_of(policy::Plan plan) {
    if (plan.can_broker) plan.socket_guard = policy::SocketGuard::broker;
    const bool sees_abstract_sockets = !plan.can_broker && plan.network.capture != Capture::own_namespace;
    return confinement_of(plan, plan.socket_guard == policy::SocketGuard::landlock || sees_abstract_sockets);
}

} // namespace sandbox
