// The subcommand `home`.
#pragma once

#include "launcher/launch.hpp"

namespace launcher {

// Returns what to print: the path of the project's private home, which it makes if need be.
std::string show_home(const Prepared& prepared, bool json);
// Removes the project's private home, its caches, and the agents' directories.
void reset_home(const Prepared& prepared);

} // namespace launcher
