#pragma once

#include "policy/model/policy.hpp"

namespace policy {

// Holds POLICY to ADMIN, which is the defaults with the admin file merged in, and warns of each thing that
// it puts back. Entries that bind later layers are marked as the admin's, for the plan to honour: whether
// two paths overlap depends on the host.
void enforce(Policy& policy, const Policy& admin, sys::Strings& warnings);

} // namespace policy
