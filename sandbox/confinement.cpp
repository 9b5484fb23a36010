#include "sandbox/confinement.hpp"

#include "sandbox/landlock.hpp"
#include "seccomp/filter.hpp"
#include "sys/error.hpp"
#include "sys/privilege.hpp"
#include "sys/socket.hpp"

#include <sys/resource.h>

namespace sandbox {
namespace {

void limit_processes(rlim_t most) {
    if (most == 0) return;
    rlimit limit{};
    sys::check(getrlimit(RLIMIT_NPROC, &limit), "cannot read the process limit");
    limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
    sys::check(setrlimit(RLIMIT_NPROC, &limit), "cannot set the process limit");
}

void check_egress_programs() {
    sys::SocketAddress probe(sys::IpEndpoint{policy::sinkhole, 0});
    if (connect(sys::ip_socket(AF_INET, SOCK_DGRAM).get(), probe.get(), probe.size) == 0 || errno != EPERM)
        sys::fail("the network's BPF programs are not in force for this task; tell the admin");
}

} // namespace

// Order matters: Landlock and the filter need no_new_privs, and the filter may forbid the other calls.
void confine(const Confinement& confinement) {
    if (confinement.capture == policy::Network::Capture::cgroup) check_egress_programs();
    limit_processes(confinement.process_limit);
    sys::drop_capabilities();
    sys::forbid_new_privileges();
    if (confinement.landlock) restrict_with_landlock();
    if (confinement.capture == policy::Network::Capture::notification)
        sys::send_descriptor(policy::inside::broker_socket,
                             seccomp::load_notifying_filter(confinement.filter).get());
    else
        seccomp::load_filter(confinement.filter);
}

} // namespace sandbox
