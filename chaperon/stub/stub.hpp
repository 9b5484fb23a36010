// The caller's end of a request. It decides nothing: it lends the chaperon its stdio, its view of the files
// and its signals.
#pragma once

#include "chaperon/protocol.hpp"
#include "sys/fd.hpp"

namespace chaperon {

// With this process's directory, environment, umask and limits.
Request describe_request(const std::string& command, sys::Strings arguments);

// Sends the request, and ends this process as the command ends.
[[noreturn]] void run_stub(sys::Fd socket, const Request& request);

} // namespace chaperon
