#include "sandbox/confine/confinement.hpp"

#include "sandbox/confine/landlock.hpp"
#include "sandbox/confine/stdio_files.hpp"
#include "seccomp/filter.hpp"
#include "sys/error.hpp"
#include "sys/privilege.hpp"
#include "sys/socket.hpp"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

namespace sandbox {
namespace {

void lower_limit(int resource, rlim_t most) {
    if (most == 0) return;
    rlimit limit{};
    sys::check(getrlimit(resource, &limit), "cannot read a resource limit");
    limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
    sys::check(setrlimit(resource, &limit), "cannot set a resource limit");
}

// Limits the process to COUNT cores. It starts from the current core, so that not all sandboxes choose the
// same.
void keep_to_cores(unsigned long count) {
    cpu_set_t cores;
    if (count == 0 || sched_getaffinity(0, sizeof cores, &cores) < 0) return;
    for (int step = 0, first = std::max(sched_getcpu(), 0); step < CPU_SETSIZE; ++step) {
        const auto core = static_cast<size_t>((first + step) % CPU_SETSIZE);
        if (count == 0) CPU_CLR(core, &cores);
        if (CPU_ISSET(core, &cores)) --count;
    }
    sys::check(sched_setaffinity(0, sizeof cores, &cores), "cannot choose cores");
}

void check_egress_programs() {
    sys::SocketAddress probe(sys::IpEndpoint{policy::sinkhole, 0});
    if (connect(sys::ip_socket(AF_INET, SOCK_DGRAM).get(), probe.get(), probe.size) == 0 || errno != EPERM)
        sys::fail("the network's BPF programs are not in force for this task; tell the admin");
}

// The socket is connected first, since the filter may forbid that.
void load_filter(const Confinement& confinement) {
    if (confinement.broker.empty()) {
        seccomp::load_filter(confinement.filter);
        return;
    }
    const sys::Fd broker = sys::connect_to(confinement.broker, SOCK_DGRAM);
    sys::send_message(broker.get(), "", {seccomp::load_notifying_filter(confinement.filter).get()});
}

} // namespace

// Order matters: Landlock and the filter need no_new_privs, and the filter may forbid the other calls.
void confine(const Confinement& confinement) {
    refuse_stdio_directories();
    if (confinement.capture == policy::Network::Capture::cgroup) check_egress_programs();
    lower_limit(RLIMIT_NPROC, confinement.limits.processes);
    lower_limit(RLIMIT_DATA, confinement.limits.memory);
    keep_to_cores((confinement.limits.millicores + 999) / 1000);
    sys::drop_capabilities();
    sys::forbid_new_privileges();
    if (!confinement.has_file_rules()) pipe_stdin_file(confinement.path_rules.empty());
    // Any rule for files forbids mounting. A task under the plugin has no relay to pipe its outputs, and
    // needs the rules then.
    if (!confinement.path_rules.empty())
        restrict_to(confinement.path_rules, confinement.landlock_version);
    else if (confinement.landlock &&
             (!confinement.allows_mounts || has_exposed_output(confinement.staging_directory)))
        restrict_with_landlock(confinement.socket_places);
    else if (confinement.landlock)
        restrict_to_scopes();
    check_expectations(confinement.expectations);
    load_filter(confinement);
    if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED)
        sys::fail("the system call filter is not in force, so nothing was run");
}

} // namespace sandbox
