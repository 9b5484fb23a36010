// The plugin in sbatch, srun and salloc, where it runs as the user.
#pragma once

#include "spank/site.hpp"
#include "spank/slurm.hpp"

namespace spank {

int register_option(spank_t handle) noexcept;
// Whether --agent-sandbox was given. Slurm repeats options on the nodes.
bool option_given();

// If the sandbox is asked for, puts a ticket where it reaches every step, under every --export. Returns 0, or
// throws or says why not.
int prepare_submission(spank_t handle, const Site& site);

} // namespace spank
