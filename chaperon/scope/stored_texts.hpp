// The filter for what sacct prints with --batch-script or --env-vars. Accounting holds the script that starts
// the job entry, and an environment with the ticket in it.
#pragma once

#include "chaperon/scope/scope.hpp"

namespace chaperon {

// Puts what was submitted in the place of each text. Denies the environment of a job from outside. Any other
// loses the variables which POLICY blocks.
std::string unmask_stored_texts(const std::string& output, const policy::Policy& policy, bool is_script,
                                bool with_headers);

} // namespace chaperon
