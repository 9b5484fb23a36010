// Wrapper mode: on a node without the plugin, the job entry builds the sandbox itself.
#pragma once

#include "sandbox/tender.hpp"

namespace sandbox {

// Runs BODY in the sandbox that this step's tasks on this node share, and returns its wait status.
int run_wrapped(const sys::Strings& arguments, const std::function<int(const policy::Variables&)>& body);

} // namespace sandbox
