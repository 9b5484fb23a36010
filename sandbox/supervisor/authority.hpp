// The session's certificate authority, with which the gateway signs for the hosts of credentials.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

// Has the gateway make one for the hosts of the credentials and logins, and adds its certificate to the
// bundles in LAYOUT. Returns a memory file with the key, so that a gateway which starts again still has it.
sys::Fd make_authority(const policy::Policy& policy, const policy::Injection& injection,
                       policy::Layout& layout);

} // namespace sandbox
