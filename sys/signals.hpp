// Signal masks, and signals that are read from a descriptor.
#pragma once

#include "sys/fd.hpp"

#include <csignal>

namespace sys {

sigset_t signal_set(const std::vector<int>& signals);
// Every signal that another process might mean for a command: all but faults and SIGCHLD.
sigset_t relayed_signals();
void block_relayed_signals();

// Blocks SIGNALS and returns a descriptor from which to read them.
Fd watch_signals(const sigset_t& signals);
int read_signal(int fd);

// Lets SIGNAL take its default action on this process now, even if it is blocked.
void raise_default(int signal);
// Default actions, and nothing blocked. Async-signal-safe.
void reset_signals();

} // namespace sys
