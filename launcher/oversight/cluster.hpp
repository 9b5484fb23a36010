// Queries to Slurm for `ps` and `stop`, made as the user or as root, outside any sandbox.
#pragma once

#include "launcher/oversight/commands.hpp"
#include "slurm/job_rows.hpp"

#include <chrono>

namespace oversight {

// Empty on a host without Slurm. Each command has that long.
slurm::Ask find_slurm(std::chrono::seconds timeout);

// The sandboxed jobs that have not ended, or are still completing: the user's own, or for root everyone's.
std::vector<slurm::JobRow> find_jobs(const slurm::Ask& ask, const Selection& selection);

} // namespace oversight
