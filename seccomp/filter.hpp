#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace seccomp {

enum class Sockets : std::uint8_t {
    any,
    brokered,  // the calls that could reach the network stop for the broker
    under_bpf, // only the kinds that the egress programs see
};

// A BPF program under which DENIED, and the ioctls that type into a terminal, fail with EPERM on every
// entry point of this architecture. Throws if a name is no system call.

std::string compile_filter(const sys::Strings& denied, Sockets sockets = Sockets::any);

// Needs no libseccomp, so slurmstepd loads none.
void load_filter(std::string program);
// Returns the descriptor on which the stopped calls arrive.
sys::Fd load_notifying_filter(std::string program);

} // namespace seccomp
