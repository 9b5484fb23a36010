// The plugin in slurmstepd, where it runs as root. These are in the order of the calls.
//
// A hook that fails before task_init drains the node or reports success. So the first error is kept, the
// hooks return 0, and confine() fails the task with it.
#pragma once

#include "spank/slurm.hpp"

namespace spank::remote {

// Starts the step program, if the step is to be confined.
int start(spank_t handle, int count, char** arguments) noexcept;
// Has it build the sandbox, and arranges for the tasks to be born in its PID namespace.
int build(spank_t handle) noexcept;
// In each task, as root: joins the other namespaces.
int enter() noexcept;
// In each task, as the user.
int confine(spank_t handle) noexcept;
// Ends the sandbox.
int finish() noexcept;

} // namespace spank::remote
