// The entry of each task into its sandbox, between its fork and its exec.
#pragma once

#include "spank/protocol.hpp"
#include "spank/slurm.hpp"
#include "sys/fd.hpp"

namespace spank {

// As the user, with the capabilities that sys::keep_capabilities has left dormant, and which are gone
// afterwards. No other plugin's code runs with privilege after this, whatever the order of the plugins.
void confine_task(spank_t handle, const StepRequest& request, const StepReply& reply,
                  std::vector<sys::Fd> namespaces);

} // namespace spank
