#pragma once

#include "policy/plan.hpp"

namespace sandbox {

// Negative without Landlock.
long landlock_version();
// The versions that first judge each.
namespace landlock_has {
inline constexpr unsigned long renames = 2, truncation = 3, scopes = 6, unix_sockets = 9;
}

// Allows only these, and stdio as it came. It asks for no more than that VERSION has.
void restrict_to(const std::vector<policy::PathRule>& rules, unsigned long version);

// Closes the ways around the namespaces, as far as this kernel's Landlock can: reopening stdio through
// /proc with more access than it came with, the host's abstract sockets, and signals to our process group.
void restrict_with_landlock();
// Only the abstract sockets, for this thread and its later children. It needs CAP_SYS_ADMIN.
void scope_abstract_sockets();

} // namespace sandbox
