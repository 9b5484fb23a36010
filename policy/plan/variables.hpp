// The step of planning that decides which variables a sandbox gets.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// Below the home directory.
inline constexpr const char* uv_cache = ".cache/uv-sandbox";

void plan_variables(Plan& plan, const Session& session, const host::Host& host);

// Adds the keys that the sandbox gets as they are to the plan's readable secrets.
void note_readable_variables(Plan& plan, const Session& session, const host::Host& host);

} // namespace policy
