// The root monitor is the one process of a step that stays root. It loads the BPF programs, starts the
// supervisor, attaches the programs to the tasks' cgroup, and cleans up when slurmstepd has finished or died.
// From the user's processes it reads only the fixed-size requests of egress_requests.hpp.
#pragma once

namespace spank {

int run_root_monitor();

} // namespace spank
