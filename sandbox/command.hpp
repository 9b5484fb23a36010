// The last step, inside the sandbox.
#pragma once

#include "sys/environment.hpp"

namespace sandbox {

// Becomes COMMAND, after Lmod has loaded MODULES. If it cannot, says why and returns a shell's status for
// that.
int become(const sys::Strings& command, const sys::Environment& environment, const sys::Strings& modules);

// The terminal on stdio; empty if there is none.
std::string own_terminal();

} // namespace sandbox
