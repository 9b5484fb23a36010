// The supervisor of a step under the plugin.
#pragma once

#include "spank/protocol.hpp"

namespace spank {

// Starts as root, and becomes the user before it reads anything of the user's. The egress sockets arrive on
// WARDEN, and BIRTHS is readable once the tasks have been forked.
int supervise_step(const MonitorRequest& order, int monitor, int tasks_forked);

// The step's tasks will fail with this.
int refuse_step(const std::string& error);

} // namespace spank
