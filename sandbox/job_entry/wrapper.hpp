// Confines a task on a node without the plugin.
#pragma once

#include "sys/text.hpp"

#include <sys/types.h>

namespace sandbox {

// Runs the job entry again, with its ARGUMENTS and a proof of confinement, in the step's sandbox. This
// process came from the host's file, which /proc/self/exe would open there. Returns the wait status.
int run_wrapped(const sys::Strings& arguments, mode_t agents_umask);

} // namespace sandbox
