#pragma once

#include "sys/text.hpp"

namespace seccomp {

// A BPF program under which DENIED, and the ioctls that type into a terminal, fail with EPERM on every
// entry point of this architecture. Throws if a name is no system call.
std::string compile_filter(const sys::Strings& denied);

// Needs no libseccomp, so slurmstepd loads none.
void load_filter(std::string program);

} // namespace seccomp
