// One handler for each Slurm command. Each returns the wait status that the stub is to end with.
#pragma once

#include "chaperon/request/caller.hpp"

namespace chaperon {

int dispatch(const Caller& caller);

int sbatch(const Caller& caller);
int srun(const Caller& caller);
int salloc(const Caller& caller);
int sbcast(const Caller& caller);
int sattach(const Caller& caller);
int squeue(const Caller& caller);
int scancel(const Caller& caller);
int scontrol(const Caller& caller);
int sacct(const Caller& caller);
int sacctmgr(const Caller& caller);
// reports.cpp
int sinfo(const Caller& caller);
int sstat(const Caller& caller);
int sprio(const Caller& caller);
int sshare(const Caller& caller);
int sdiag(const Caller& caller);

} // namespace chaperon
