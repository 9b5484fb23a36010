// Enforcement of the admin's file on a merged policy.
#pragma once

#include "policy/model/policy.hpp"

namespace policy {

// ADMIN is the defaults with the admin file merged in. Each value that is put back gets a warning. The
// admin's list entries are only marked here, and the plan enforces them, since whether two paths overlap
// depends on the host.
void enforce(Policy& policy, const Policy& admin, sys::Strings& warnings);

} // namespace policy
