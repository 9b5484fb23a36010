// The wrapper, which confines a task on a node without the plugin.
#pragma once

#include "sys/text.hpp"

#include <sys/types.h>

namespace sandbox {

// Runs the job entry again in the step's sandbox, with its ARGUMENTS and a proof of confinement. Returns the
// wait status. The new exec matters: this process's /proc/self/exe would open the host's file from inside.
int run_wrapped(const sys::Strings& arguments, mode_t agents_umask);

// Reports why the batch job that this process belongs to does not start, from outside any sandbox.
void report_unstarted(const std::string& reason);

} // namespace sandbox
