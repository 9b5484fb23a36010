// One run of the site's TaskProlog, and the variables that it asks for.
#pragma once

#include "sys/environment.hpp"

namespace sandbox {

struct PrologAnswer {
    sys::Environment exports;
    sys::Strings unsets;
    bool has_failed = false;
};

// A script may fail for want of something that is hidden. Its exports may then be wrong, so they are left
// out.
PrologAnswer run_task_prolog(const std::string& prolog, sys::Environment environment);

} // namespace sandbox
