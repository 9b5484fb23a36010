// The step of planning that decides which variables a sandbox gets.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

void plan_variables(Plan& plan, const Session& session, const host::Host& host);

} // namespace policy
