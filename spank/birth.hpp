#pragma once

namespace spank {

// The next COUNT children of this process are born in that PID namespace.
//
// No process can move into one, and slurmstepd cannot start threads while it is set to put its children in
// one. So it is set only around each fork.
void bear_children_in(int pid_namespace, unsigned count);

} // namespace spank
