#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// How the host's environment changes on the way in.
void plan_variables(Plan& plan, const Session& session, const host::Host& host);

} // namespace policy
