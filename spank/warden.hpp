#pragma once

namespace spank {

// The one process of a step that stays root. It loads the egress programs, starts the supervisor, puts the
// tasks under the programs, and clears up when slurmstepd has finished or died. It reads nothing of the
// user's.
int be_warden();

} // namespace spank
