// The redirection of a task's stdin, stdout and stderr to the files that its submission names.
#pragma once

#include "policy/wire/job.hpp"

namespace sandbox {

// Opens the files that a task names for its stdio, as slurmstepd would have, but inside the sandbox.
void redirect_streams(const policy::Task& task, const policy::Job& job, const sys::Environment& environment,
                      bool batch);

} // namespace sandbox
