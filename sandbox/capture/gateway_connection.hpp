// How the broker connects a socket of the sandbox's to the gateway. The socket becomes connected only once
// the gateway has reached the destination, and fails if that fails.
#pragma once

#include "seccomp/notification.hpp"
#include "sys/ip.hpp"

namespace sandbox {

// For the result of a connect. Before Linux 5.19 a signal can make the caller repeat one that we have made
// already.
long as_first_attempt(long result);

// GATEWAY is the socket of Role::brokered. Answers the CALL, and may go on for minutes after that.
void connect_through_gateway(const seccomp::Notification& call, sys::Fd socket,
                             const sys::IpEndpoint& destination, int gateway);

} // namespace sandbox
