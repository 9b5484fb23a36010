// Landlock rulesets, which restrict a process's access to files, unix sockets and signals.
#pragma once

#include "policy/plan/plan.hpp"

namespace sandbox {

// 0 without Landlock.
unsigned long landlock_version();
namespace landlock_has = policy::landlock_has;

// Allows only these, and stdio as it came. It asks for no more than that VERSION has.
void restrict_to(const std::vector<policy::PathRule>& rules, unsigned long version);

// Denies what namespaces do not, as far as this kernel's Landlock can: reopening stdio through /proc with
// more access than it came with, the host's abstract sockets, and signals to our process group. Unless
// SOCKET_PLACES is empty, the unix sockets of servers outside are reachable only at or below those paths.
void restrict_with_landlock(const sys::Strings& socket_places);
// The same without any rule for files: only the abstract sockets and the signals.
void restrict_to_scopes();

// Only the abstract sockets, for this thread and its later children. It needs CAP_SYS_ADMIN.
void scope_abstract_sockets();

} // namespace sandbox
