// What a plan needs to exist on the host.
#pragma once

#include "policy/plan.hpp"

namespace sandbox {

// Returns the placeholders that it made, parents first, and warns of each.
sys::Strings create_missing(const std::vector<policy::Creation>& creations, sys::Strings& warnings);

// Removes those that are still empty, and warns of the others.
void remove_placeholders(const sys::Strings& placeholders, sys::Strings& warnings);

} // namespace sandbox
