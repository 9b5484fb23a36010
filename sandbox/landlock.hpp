#pragma once

namespace sandbox {

// Closes the ways around the namespaces, as far as this kernel's Landlock can: reopening stdio through
// /proc with more access than it came with, the host's abstract sockets, and signals to our process group.
void restrict_with_landlock();
// Only the abstract sockets, for this thread and its later children. It needs CAP_SYS_ADMIN.
void scope_abstract_sockets();

} // namespace sandbox
