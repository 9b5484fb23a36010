// The process that stays with a task to do what slurmstepd does outside: it labels the lines in the task's
// own files, and runs the program of --task-epilog.
#pragma once

#include "policy/wire/job.hpp"

namespace sandbox {

// Returns at once if TASK needs neither. Otherwise it returns in a child, and this process ends as that does.
void stay_with_task(const policy::Task& task, const sys::Environment& environment);

} // namespace sandbox
