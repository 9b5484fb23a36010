// `agent-sandbox channel`: checks the config, and becomes the channel's program.
#pragma once

#include "launcher/arguments.hpp"

namespace launcher {

[[noreturn]] void start_channel(const Arguments& arguments, mode_t umask);

} // namespace launcher
