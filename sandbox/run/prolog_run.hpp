// One run of the site's TaskProlog, and the variables that it asks for.
#pragma once

#include "sys/environment.hpp"

namespace sandbox {

struct PrologAnswer {
    sys::Environment exports;
    sys::Strings unsets;
    bool has_failed = false;
    std::string printed = {}; // what it asks to have written to the task's stdout
};

// From what a script has written. If it HAS_FAILED, its exports are left out.
PrologAnswer read_prolog_answer(const std::string& output, bool has_failed);

// A script may fail for want of something that is hidden. Its exports may then be wrong, so they are left
// out.
PrologAnswer run_task_prolog(const std::string& prolog, sys::Environment environment);

} // namespace sandbox
