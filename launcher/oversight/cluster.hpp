// Slurm, as the user or root sees it outside any sandbox.
#pragma once

#include "launcher/oversight/commands.hpp"
#include "slurm/job_rows.hpp"

#include <chrono>

namespace oversight {

// Empty on a host without Slurm. Each command has that long.
chaperon::Ask find_slurm(std::chrono::seconds patience);

// The sandboxed jobs that have not ended, or are still completing: the user's own, or for root everyone's.
std::vector<chaperon::JobRow> find_jobs(const chaperon::Ask& ask, const Selection& selection);

} // namespace oversight
