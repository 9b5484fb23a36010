#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

// Has the gateway make a certificate authority for the credentials' hosts, and adds its certificate to the
// BUNDLES in LAYOUT. The key is in the memory file that is returned, so that a gateway which starts again
// still has it.
sys::Fd make_authority(const policy::Policy& policy, const sys::Strings& bundles, policy::Layout& layout);

} // namespace sandbox
