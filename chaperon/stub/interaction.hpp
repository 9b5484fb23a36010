// scontrol's commands on stdin. Each line becomes a request of its own, so the chaperon checks it like any
// other.
#pragma once

#include "sys/text.hpp"

namespace chaperon {

// Returns scontrol's exit status.
int run_control_lines(sys::Strings options);

} // namespace chaperon
