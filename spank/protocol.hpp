// The messages between the plugin, in slurmstepd, and the step program. That starts as root, with the
// descriptors below.
#pragma once

#include "sandbox/confine/confinement.hpp"
#include "sys/socket.hpp"

namespace spank {

// A StepRequest before Slurm opens the step's logs, another before it forks the tasks, and then the
// StepReply.
inline constexpr int supervisor_socket = 3;
// A MonitorRequest, and then each task's process id, which gets an error or an empty text.
inline constexpr int monitor_socket = 4;
// The log view, if there is to be one.
inline constexpr int view_socket = 5;

// What the root monitor reads at its start. None of it comes from the user.
struct MonitorRequest {
    uid_t user = 0;
    std::vector<gid_t> groups; // the primary one first
    bool wants_view = false;
    std::string scratch;
};

struct StepRequest {
    std::string ticket; // without one, the directory is the project
    std::string directory;
    sys::Environment environment;
    std::string job, step;
    std::string script; // of a batch step
    std::string terminal;
    bool one_task = true;
    sys::Strings fabric;
    std::vector<std::uint16_t> slurm_ports;
    bool has_other_task_hooks = false;
    bool lacks_room = false; // for the job's scratch directory
};

// The namespaces are attached, unless it is an error. Root uses only those, and the task decodes the rest as
// the user.
struct StepReply {
    std::string error;
    sandbox::Confinement confinement;
    sys::Strings warnings;
    bool is_visit = false; // the namespaces are those of another step, which is running
};

// The step's tasks will fail with this error.
inline int refuse_step(const std::string& error) {
    sys::send(supervisor_socket, StepReply{error, {}, {}});
    return 0;
}

} // namespace spank
