// The bridge's confinement. It needs nothing but seccomp, so it is the same on every host.
#pragma once

namespace channel {

// From here on, this process can only compute, and use the descriptors that it has or is sent. It can open no
// file, make no socket, run no program and signal no process.
void confine_bridge();

} // namespace channel
