// Slurm's --export option, applied to an environment.
#pragma once

#include "sys/environment.hpp"

namespace chaperon {

// The variables that --export=LIST takes from ENVIRONMENT, or adds.
sys::Environment exported(const sys::Environment& environment, const std::string& list);

// Whether sbatch would also have the node fill in the user's login environment.
bool wants_login(const std::string& list);

} // namespace chaperon
