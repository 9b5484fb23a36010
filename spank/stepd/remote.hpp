// The plugin in slurmstepd, where it runs as root. These are in the order of the calls.
//
// A hook that fails before task_init drains the node or reports success. So the first error is kept, the
// hooks return 0, and confine() fails the task with it.
#pragma once

#include "spank/slurm.hpp"

#include <span>

namespace spank::remote {

// Starts the step program, if the step is to be confined. Slurm then opens the step's logs.
int start(spank_t handle, std::span<char*> arguments) noexcept;
// From now on, the first fork has the sandbox built, and the tasks start in its PID namespace.
int expect_tasks(spank_t handle) noexcept;
// In each task, as root. It must not enter the sandbox yet, since the user has shaped the files there and the
// privileged hooks of later plugins are still to run. So it only keeps the right to enter.
int prepare_entry() noexcept;
// For each task, once all are forked and this one is in Slurm's cgroups: puts it under the egress programs.
int attach_programs(spank_t handle) noexcept;
// In each task, as the user: enters the sandbox.
int confine(spank_t handle) noexcept;
// Ends the sandbox.
int finish() noexcept;

} // namespace spank::remote
