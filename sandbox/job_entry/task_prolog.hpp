// The task prologs that run inside: that of --task-prolog, and the site's TaskProlog for a second time.
//
// When Slurm runs the site's script, the agent's variables are still data in the job's description, since
// they could make it run the agent's code outside. So it can neither build on them nor remove them. The job
// entry runs it again inside, with them.
#pragma once

#include "policy/wire/job.hpp"

namespace sandbox {

// ENVIRONMENT is what policy::job_environment has made of JOB and the entry's own variables.
void apply_task_prolog(const policy::Variables& variables, const policy::Job& job,
                       sys::Environment& environment);

// Runs the PROGRAM of --task-prolog, and does what that prints. Returns its exit status.
int apply_own_prolog(const std::string& program, sys::Environment& environment);

// Sets TMPDIR to the first that is or can be made a writable directory: the one that the site has given the
// entry in GIVEN, the job's own, and /tmp.
void choose_temporary_directory(const sys::Environment& given, sys::Environment& environment);

} // namespace sandbox
