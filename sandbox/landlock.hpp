#pragma once

namespace sandbox {

// Closes the ways around the namespaces, as far as this kernel's Landlock can: reopening stdio through
// /proc with more access than it came with, the host's abstract sockets, and signals to our process group.
void restrict_with_landlock();

} // namespace sandbox
