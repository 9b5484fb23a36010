// The check on --mail-user.
#pragma once

#include "policy/model/policy.hpp"

namespace chaperon {

// The controller mails a job's name to these ADDRESSES, so each must be plain, and at a domain that the
// sandbox may reach.
void check_mail(const policy::Policy& policy, const std::string& addresses);

} // namespace chaperon
