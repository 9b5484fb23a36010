// The signal relay is the parent of a sandbox's command. It makes the outer process, which the user or Slurm
// started, behave like that command: it gets its signals, and stops and ends as it does.
//
//     outer process -> signal relay -> command
//
// The relay enters the namespaces, since only its children get into the PID namespace. All three share a
// process group. So a signal from the terminal, or one that Slurm sends to a whole step, reaches the command
// directly, while one that is sent to the outer process alone must be passed on. The relay tells them apart
// by whether it got the signal too.
#pragma once

#include "sandbox/confine/confinement.hpp"
#include "sandbox/confine/stdio_files.hpp"
#include "sys/fd.hpp"

#include <csignal>
#include <functional>

namespace sandbox {

// The order in which a sandbox's namespaces are passed around.
enum Namespace : std::uint8_t {
    user_namespace,
    mount_namespace,
    ipc_namespace,
    pid_namespace,
    network_namespace,
    namespace_count
};

struct JoinInfo {
    std::vector<sys::Fd> namespaces;
    Confinement confinement;
};

struct Command {
    std::function<int()> body;  // runs confined
    std::vector<int> inherited; // descriptors that it keeps besides stdio
};

// How the outer process waits: returns the index of a readable descriptor.
using Waiter = std::function<size_t(const std::vector<int>&)>;

// Returns the command's wait status. Signals stay blocked afterwards.
int run_confined(const JoinInfo& join_info, const Command& command, const Waiter& wait);

// The parts of run_confined, for a relay that is inside already. This one returns the command's wait status,
// or none if the outer process has gone. OUTER_ID names that process for kill(2).
std::optional<int> start_and_relay(int outer, pid_t outer_id, const Confinement& confinement,
                                   const Command& command, const sigset_t& mask, PipedOutputs outputs);
void report_end(int outer, int status);
// For the outer process: sends the relay each signal. Returns the wait status that the relay reports, if it
// does.
std::optional<int> forward_signals(int relay, int signals, const Waiter& wait);
void reclaim_terminal();

} // namespace sandbox
