// The check that the programs on PATH are the same inside as outside.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// A warning that names those which are not; empty if all are.
std::string differing_programs(const Plan& plan, const host::Host& host);

} // namespace policy
