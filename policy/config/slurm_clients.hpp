// The search for the real Slurm commands and the site's wrappers. It skips all that an agent could have
// written.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"

#include <array>

namespace policy {

// The stub stands in for all of these, if only to say why not.
inline constexpr std::array slurm_commands = {
    "sbatch", "srun",   "salloc", "squeue",  "scancel", "scontrol", "sacct", "sacctmgr", "sinfo",  "sstat",
    "sprio",  "sshare", "sdiag",  "sattach", "sbcast",  "scrontab", "scrun", "strigger", "sreport"};

// The directory of the real clients: the first on SEARCH_PATH, or in the usual places. Empty if there is
// none.
std::string find_slurm_programs(const host::Host& host, const std::string& search_path);

// Fills in the session's programs, wrappers and libraries, from the values of PATH and LD_LIBRARY_PATH.
void find_slurm_clients(Session& session, const host::Host& host, const std::string& search_path,
                        const std::string& library_path);

// A PATH on which the session's wrappers and then its real clients are found.
std::string client_search_path(const Session& session);

// The site's wrapper for COMMAND; empty if there is none.
std::string wrapper_for(const Session& session, std::string_view command);

// Those of ENVIRONMENT's variables by which the real clients find the cluster.
sys::Environment site_variables(sys::Environment environment);

} // namespace policy
