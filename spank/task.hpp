// What each task of a step does, between its fork and its exec.
#pragma once

#include "spank/protocol.hpp"
#include "spank/slurm.hpp"
#include "sys/fd.hpp"

namespace spank {

// The devices and inodes of a process's namespaces and root.
using Whereabouts = std::vector<std::pair<dev_t, ino_t>>;

// As root.
Whereabouts enter_namespaces(const std::vector<sys::Fd>& namespaces);
// As the user. Throws unless the task is still where it ENTERED.
void confine_task(spank_t handle, const StepRequest& request, const StepReply& reply,
                  const std::optional<Whereabouts>& entered);

} // namespace spank
