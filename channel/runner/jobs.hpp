// What Slurm says of a project's batch jobs.
#pragma once

#include "channel/calls.hpp"
#include "slurm/job_rows.hpp"

namespace channel {

// A job of srun or salloc is left out, since the agent sees that end.
std::vector<Job> batch_jobs(const slurm::Ask& ask, const std::string& project);
// As Job::state has it. Empty unless accounting has all of the job as ended.
std::string accounted_outcome(const slurm::Ask& ask, const std::string& id);

} // namespace channel
