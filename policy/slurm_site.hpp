// Where this host keeps Slurm.
#pragma once

#include "policy/host.hpp"

#include <array>

namespace policy {

// The stub stands in for all of these, if only to say why not.
inline constexpr std::array slurm_commands = {
    "sbatch", "srun",   "salloc", "squeue",  "scancel", "scontrol", "sacct", "sacctmgr", "sinfo",  "sstat",
    "sprio",  "sshare", "sdiag",  "sattach", "sbcast",  "scrontab", "scrun", "strigger", "sreport"};

// The directory of the real clients: the first on SEARCH_PATH, or in the usual places, that an agent cannot
// have filled. Empty if there is none.
std::string find_slurm_programs(const Host& host, const std::string& search_path);

// Those of ENVIRONMENT's variables by which the real clients find the cluster.
sys::Environment site_variables(sys::Environment environment);

struct SlurmSite {
    sys::Strings secrets;     // config, keys and sockets with which a program could talk to Slurm directly
    std::string munge_socket; // empty for munge's own default
    std::string task_prolog;  // under the plugin it runs inside
    std::string spool = "/var/spool/slurmd";
    std::optional<std::string> default_mpi; // none if slurm.conf was not found
    bool appends_logs = false;
    bool has_containers = false; // a plugin of Slurm's gives each job a mount namespace
    bool contains_spank = false; // some hooks run in there
};

// CLIENTS is the directory of the real ones, if it is known.
SlurmSite inspect_slurm_site(const Host& host, const std::string& clients = {});

} // namespace policy
