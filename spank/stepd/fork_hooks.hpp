// The fork handlers by which slurmstepd's tasks start in the sandbox's PID namespace. They run as root.
#pragma once

#include <cstdint>
#include <functional>

namespace spank {

// No process can move into a PID namespace, and slurmstepd cannot start threads while it is set to put its
// children in one. So it is set only around each fork that Slurm makes in the calling thread, from
// begin_task_forks() to end_task_forks(). Before the first, PREPARE runs in that thread with root's effective
// id, and returns the namespace, or -1. No SPANK hook can do this: with contain_spank, those around the forks
// run in another process.
void watch_forks(std::function<int()> prepare);
void begin_task_forks();
void end_task_forks();

enum Barrier : std::uint8_t { all_entered, all_checked, barrier_count };
// In a task: returns once every task of the step on this node has come to the barrier, or has ended.
void await_other_tasks(Barrier which);

// Whether another plugin has a hook that runs in each task before that has entered its sandbox. A helper that
// it starts there has the host's files, and must not be born among an agent's running processes.
bool has_other_task_hooks();

} // namespace spank
