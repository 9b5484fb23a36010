// The plugin in sbatch, srun and salloc, where it runs as the user. A command whose job is to be confined is
// replaced by the `submit` program, so that the job takes the same path as one from a sandbox.
#pragma once

#include "spank/site.hpp"
#include "spank/slurm.hpp"

namespace spank {

// Before the command reads its options or its script. Does not return if a variable or the site wants the
// sandbox.
void begin_submission(const Site& site);

// Once the command meets the option, on its command line or in a directive, it is replaced too.
int register_option(spank_t handle) noexcept;
// On a node: whether the job was submitted with the option.
bool option_given();

} // namespace spank
