// The supervisor of a step under the plugin, which reads the ticket and plans as the user.
#pragma once

#include "spank/protocol.hpp"

namespace spank {

// Runs as the user, with the right to mount, which it soon gives up. The egress sockets arrive on MONITOR,
// and TASKS_FORKED is readable once slurmstepd has forked the tasks.
int supervise_step(const MonitorRequest& request, int monitor, int tasks_forked);

} // namespace spank
