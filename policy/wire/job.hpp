// A Job describes what the agent wants run. It travels beside the ticket as data, and only the job entry acts
// on it, inside the sandbox.
#pragma once

#include "policy/plan/plan.hpp"
#include "slurm/tag.hpp"

#include <array>

namespace policy {

// What Slurm is given for a batch job's log. Opening it makes a terminal, from whose other end the supervisor
// reads. Unlike a file, it needs no directory and no room, and no sandbox can put a link in its place.
inline constexpr const char* log_terminal = "/dev/ptmx";
// Under PMI-2, srun gets its ticket in this, and last_exec.so renames it.
inline constexpr const char* held_ticket_variable = "AGENT_SANDBOX_HELD_TICKET";
// Slurm sets or removes these for each step, to name its GPUs.
inline constexpr std::array gpu_variables = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                             "ZE_AFFINITY_MASK",     "GPU_DEVICE_ORDINAL",
                                             "SLURM_GPUS_ON_NODE",   "SLURM_STEP_GPUS"};
// The chaperon sets this for the real clients, so that the plugin does not send them back to it.
inline constexpr const char* client_variable = "AGENT_SANDBOX_CLIENT";
// In a job's environment: Lmod modules for the entry to load, where no launch has loaded them.
inline constexpr const char* modules_variable = "AGENT_SANDBOX_MODULES";
// The chaperon sets this for a step that is to look at its job's processes. It names the step whose sandbox
// to join: "batch", a number, or "newest". The agent can set it too.
inline constexpr const char* visit_variable = "AGENT_SANDBOX_STEP";

// The variable that stands for --agent-sandbox for one COMMAND, or with "slurm" for all.
std::string option_variable(std::string_view command);

// For a file that it cannot receive, the entry writes the line "ERRNO REQUEST_FILE_BCAST(NODE): REASON".
inline constexpr const char* broadcast_error = "REQUEST_FILE_BCAST";

// A file that the entry copies to its node, for sbcast or srun --bcast.
struct Broadcast {
    std::string source;      // empty for stdin
    std::string destination; // empty if there is no such file; a final slash leaves the name to the entry
    unsigned long size = 0, mode = 0;
    unsigned long accessed = 0, modified = 0; // in seconds since 1970; 0 for the present
    bool replaces = false;
    bool with_libraries = false;
    sys::Strings excluded = {}; // directories whose libraries are left out
};

// One component of a job or step. Queued jobs hold these, so add to the end only.
struct Task {
    std::string directory;
    std::string input, output, error; // Slurm's file name patterns; empty leaves the stream alone
    bool append = false;
    std::string prolog = {}, epilog = {}; // of --task-prolog and --task-epilog
    bool labels = false;                  // each line in OUTPUT and ERROR starts with the task's number
    Broadcast broadcast = {};
};

struct Job {
    std::vector<Task> tasks;
    sys::Environment environment;
    // Variables that were set only for the real Slurm client, and that the entry drops. Any other variable
    // that reaches the entry was set by Slurm, and overrides the agent's.
    sys::Strings placeholders;
    std::string submit_directory;
    unsigned long submit_time = 0; // in nanoseconds since 1970
    bool login = false;            // a login shell fills in the environment
    sys::Strings unset = {}; // variables that the submitter's sandbox had set, and the submitter has removed
    sys::Strings forwarded = {}; // those that the real client had too, so that Slurm can remove them
};

// Whether a step with this environment runs the job entry.
bool is_from_chaperon(const sys::Environment& environment);
sys::Environment job_to_variables(const Job& job);
Job job_from_variables(const sys::Environment& environment);
// The environment of the job's command, given the entry's and the plan's changes to that.
sys::Environment job_environment(const Job& job, const sys::Environment& entry, const Variables& variables);

// The batch script that Slurm gets: it starts the entry, and holds the agent's script where neither the
// shell nor Slurm's search for directives will act on it.
// If the node lacks the entry, the script says so in the job's comment and in the session's jobs_directory.
std::string wrap_script(const Session& session, std::string_view script);
std::string unwrap_script(std::string_view wrapped);

// The agent can give a step its SLURM_JOB_NODELIST, so the chaperon states the true list in this.
inline constexpr const char* nodes_variable = "AGENT_SANDBOX_JOB_NODES";
// The job's nodes, from those variables of a step that no agent can set.
std::string node_list_of(const sys::Environment& environment, bool batch);

} // namespace policy
