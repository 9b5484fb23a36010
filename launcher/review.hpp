// The subcommand `review`.
#pragma once

#include "launcher/arguments.hpp"
#include "launcher/launch.hpp"

namespace launcher {

// Shows the project's held changes, and accepts or rejects them. Returns an exit status.
int review(const Prepared& prepared, const Arguments& arguments);

} // namespace launcher
