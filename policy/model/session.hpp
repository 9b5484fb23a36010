// A Session is one launch and the jobs that it submits. Tickets hold it, so its members are a stored format:
// append only, and see for_each_optional in policy/wire/ticket.cpp.
#pragma once

#include "policy/model/agent.hpp"
#include "policy/model/backends.hpp"
#include "policy/model/channel.hpp"
#include "policy/model/login.hpp"
#include "policy/model/policy.hpp"
#include "policy/model/variable_rules.hpp"
#include "sys/environment.hpp"

namespace policy {

// The programs and libraries that the launch's environment uses. Each origin is the variable that led there.
struct Toolchains {
    Values paths;
    Values settings_files;      // which may hold tokens
    sys::Environment variables; // by which tools install into the private home
    std::string cache;          // $XDG_CACHE_HOME
    bool operator==(const Toolchains&) const = default;
};

// Where jobs find the secrets from the launch's environment. See policy/wire/saved_keys.hpp.
struct SavedKeys {
    std::string file, key;
    bool operator==(const SavedKeys&) const = default;
};

struct Session {
    Policy policy;
    std::string id;
    std::string project; // canonical
    std::string home;
    std::string config_directory;
    std::string state_directory;
    // Files that our trusted side reads or runs, on whichever host: config files and programs.
    sys::Strings own_files;
    std::string slurm_programs; // the directory of the real clients; empty without Slurm
    std::string entry;          // the job entry that submissions name
    std::vector<Agent> agents;
    sys::Environment source_environment;       // what a credential's command gets of the launch's
    sys::Strings launch_addresses;             // of the host where it began, apart from the loopback's
    std::vector<std::uint16_t> published;      // the ports there that lead into the sandbox
    BackendKind backend = BackendKind::native; // that the launch has
    sys::Strings slurm_wrappers;  // the site's scripts that stand before sbatch, srun or salloc on PATH
    sys::Strings slurm_libraries; // directories that the clients need in LD_LIBRARY_PATH
    Toolchains toolchains;
    std::vector<Conversations> conversations;
    std::map<std::string, std::string> granted_links; // the host's links to live grants, as they were shown
    unsigned long last_decision = 0;                  // the number of the last one that the policy has
    sys::Strings container_programs = {};             // apptainer and singularity, on PATH or as modules
    // Where jobs reach the servers in the launch's sandbox, and how they prove that they may.
    std::uint16_t launch_port = 0;
    std::string launch_key = {};
    SavedKeys saved_keys = {};
    std::vector<Login> logins = {};
    Channel channel = {};
    bool operator==(const Session&) const = default;

    // ID.log in this has the reason why a batch job has no log. A queued job of version 0.1 has Slurm write
    // its own messages there.
    [[nodiscard]] std::string jobs_directory() const { return state_directory + "/jobs"; }
    [[nodiscard]] std::string job_file(const std::string& job) const {
        return jobs_directory() + "/" + job + ".log";
    }
};

} // namespace policy
