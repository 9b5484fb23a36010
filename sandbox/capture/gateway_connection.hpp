// How the broker connects a socket of the sandbox's to the gateway. The socket becomes connected only once
// the gateway has reached the destination, and fails if that fails.
#pragma once

#include "seccomp/notification.hpp"
#include "sys/ip.hpp"

namespace sandbox {

// GATEWAY is the socket of Role::brokered. Answers the CALL, and may go on for minutes after that.
void connect_through_gateway(const seccomp::Notification& call, sys::Fd socket,
                             const sys::IpEndpoint& destination, int gateway);

} // namespace sandbox
