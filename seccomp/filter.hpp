// The seccomp filter: building it with libseccomp, and loading it.
#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace seccomp {

enum class Sockets : std::uint8_t {
    any,
    brokered,  // the calls that could reach the network stop for the broker
    under_bpf, // only the kinds that the egress programs see
};

// What the filter must restrict, because the backend and this kernel's Landlock do not.
struct Guards {
    bool unix_connections = false; // connect stops for the broker
    bool unix_datagrams = false;   // each could name another destination, so such sockets are denied
    bool signals = false;          // kill and the like stop for the broker
    bool truncation = false;
    bool host = false; // modes, owners and attributes of files; terminals; other processes' limits

    bool mount_namespaces = false; // none can be made
    bool mounts = false;           // mount and umount2 stop for the broker

    bool ids = false;   // the calls that name a group, or may carry an ACL, stop for the broker
    bool vsock = false; // such sockets are denied, since they reach a hypervisor from any network namespace
};

// A BPF program under which clone3 is missing, and DENIED, and the ioctls that type into a terminal, fail
// with EPERM on every entry point of this architecture. Throws if a name is no system call.
// "userfaultfd/kernel" denies only the use of that call for page faults in the kernel.
// "personality/unsafe" denies only the flags that weaken the kernel's defences.
std::string compile_filter(const sys::Strings& denied, Sockets sockets = Sockets::any,
                           const Guards& guards = {});

// Needs no libseccomp, so slurmstepd loads none.
void load_filter(std::string program);
// Returns the descriptor on which the stopped calls arrive.
sys::Fd load_notifying_filter(std::string program);

} // namespace seccomp
