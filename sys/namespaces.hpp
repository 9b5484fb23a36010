// Making a socket in another network namespace.
#pragma once

#include "sys/fd.hpp"

namespace sys {

// Runs MAKE in that network namespace, with the capabilities of that user namespace, and returns its socket.
Fd socket_in(int user_namespace, int network_namespace, const std::function<Fd()>& make);

} // namespace sys
