// The decision, made as root in slurmstepd, of whether a step is confined.
#pragma once

#include "spank/site.hpp"
#include "spank/slurm.hpp"

namespace spank {

// None if the step is left alone. Otherwise its ticket, which is empty if the site forces a step that has
// none.
std::optional<std::string> select_step(spank_t handle, const Site& site);

} // namespace spank
