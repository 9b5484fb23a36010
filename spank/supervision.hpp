// The supervisor of a step under the plugin.
#pragma once

#include "sandbox/egress_loader.hpp"
#include "spank/protocol.hpp"

namespace spank {

// Starts as root, and becomes the user before it reads anything of the user's.
int supervise_step(const WardenOrder& order, const sandbox::EgressMaps& maps);

// The step's tasks will fail with this.
int refuse_step(const std::string& error);

} // namespace spank
