// Facts about the cluster that requests need: its name, its Slurm release, and whether it is in a federation.
#pragma once

#include "chaperon/options/options.hpp"
#include "chaperon/request/caller.hpp"

namespace chaperon {

// Denies --clusters and its variables, unless they name this cluster alone.
void require_own_cluster(const Caller& caller, const Options& options);

// As in 2411 for 24.11. It runs a command, so ask only where releases differ.
unsigned long slurm_release(const Caller& caller);

// From 26.05 a job also has an id like s8G5M22WGXB100. This puts the job's number in place of each such id of
// the user's.
sys::Strings without_sluids(const Caller& caller, sys::Strings arguments);

// In a federation, the controller refuses a cluster constraint that no cluster has.
bool is_federated(const Caller& caller);

} // namespace chaperon
