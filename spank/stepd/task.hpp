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

// For a task that is not to run. Nobody reads the stderr of a chaperon's batch job, so this passes the REASON
// on, to the supervisor if the step HAS_SANDBOX. Otherwise this process becomes the job entry, which reports
// it.
void report_refusal(spank_t handle, const std::string& reason, bool has_sandbox);

} // namespace spank
