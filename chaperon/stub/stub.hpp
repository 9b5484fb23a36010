// The stub stands in for a Slurm command inside a sandbox. It decides nothing: it sends the chaperon its
// stdio and its signals, and opens files for it.
#pragma once

#include "chaperon/protocol.hpp"
#include "sys/fd.hpp"

namespace chaperon {

// With this process's directory, environment, umask and limits.
Request describe_request(const std::string& command, sys::Strings arguments);

// Sends the request, and ends this process as the command ends.
[[noreturn]] void run_stub(sys::Fd socket, const Request& request);

} // namespace chaperon
