// Runs a command in a sandbox so that the calling process, the front, seems to be that command.
//
//     front -> tender -> command
//
// The tender enters the namespaces, since only its children get into the PID namespace. It is also a
// witness. All three share a process group, so a signal from the terminal, or one that Slurm sends to a
// whole step, reaches the command by itself, while one sent to the front alone must be passed on. The
// tender tells them apart by whether it got the signal too.
#pragma once

#include "sandbox/confine/confinement.hpp"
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

// How the front waits: returns the index of a readable descriptor.
using Waiter = std::function<size_t(const std::vector<int>&)>;

// Returns the command's wait status. Signals stay blocked afterwards.
int run_confined(const JoinInfo& join_info, const Command& command, const Waiter& wait);

// Its parts, for a tender that is inside already. This one returns the command's wait status, or none if the
// front has gone. WAKER is how kill(2) can name the front.
std::optional<int> start_and_relay(int outer, pid_t outer_id, const Confinement& confinement,
                                   const Command& command, const sigset_t& mask);
void report_end(int outer, int status);
// Returns the status that the tender reports, if it does.
std::optional<int> forward_signals(int relay, int signals, const Waiter& wait);
void reclaim_terminal();

} // namespace sandbox
