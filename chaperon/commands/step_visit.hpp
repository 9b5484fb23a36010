// The choice of whether a new step joins the sandbox of another, so that it sees that one's processes.
#pragma once

#include "chaperon/options/options.hpp"

namespace chaperon {

// The value for policy::visit_variable, or empty for a step that gets a sandbox of its own. A visitor ends
// with the step that it has joined, so work must not become one by chance. CHOSEN is the caller's own value
// of the variable.
std::string step_to_visit(const Options& options, const sys::Strings& command, const std::string& chosen);

} // namespace chaperon
