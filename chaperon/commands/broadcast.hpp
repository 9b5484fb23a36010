// The files that sbcast and srun --bcast send to a job's nodes. Slurm would write them outside the sandbox,
// so the job entry copies them inside instead.
#pragma once

#include "chaperon/options/options.hpp"
#include "chaperon/request/caller.hpp"
#include "policy/wire/job.hpp"

namespace chaperon {

// What both commands tell the entry about the open SOURCE. EXCLUSIONS is the option that names directories.
policy::Broadcast describe_broadcast(const Caller& caller, const Options& options, const sys::Fd& source,
                                     std::string_view exclusions);

// For srun --bcast, which runs in DIRECTORY.
policy::Broadcast broadcast_program(const Caller& caller, const Options& options, const std::string& program,
                                    const std::string& directory);

// In srun.cpp. Runs the step that CALLER's arguments describe, whose tasks receive the FILE from its stdin.
int run_receivers(const Caller& caller, const policy::Broadcast& file);

} // namespace chaperon
