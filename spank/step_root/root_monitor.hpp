#pragma once

namespace spank {

// The one process of a step that stays root. It loads the egress programs, starts the supervisor, puts the
// tasks under the programs, and clears up when slurmstepd has finished or died. Of the user's it reads
// only the fixed-size requests of map_server.hpp.
int run_root_monitor();

} // namespace spank
