// The enforcement of sessions_limit.
#pragma once

#include "policy/model/policy.hpp"
#include "sys/fd.hpp"

namespace launcher {

// A lock on one of that many bytes of a file, to be kept while the launch runs. Throws if all are taken.
sys::Fd take_session_slot(const policy::Policy& policy);

} // namespace launcher
