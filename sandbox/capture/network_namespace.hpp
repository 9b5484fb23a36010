// The sandbox's network namespace. It has only a loopback, so traffic leaves it only through the gateway's
// sockets.
#pragma once

#include "policy/network/network.hpp"

namespace sandbox {

// Moves this process into a new one, and brings its loopback up, with those ADDRESSES too.
void enter_network_namespace(const sys::Strings& addresses);
// The same in a namespace that is there already.
void bring_up_loopback(const sys::Strings& addresses);

// Makes every address local, and redirects whatever is not for the sandbox itself to tproxy_port. Returns the
// gateway's sockets for that.
std::vector<sys::Fd> capture_traffic(const sys::Strings& addresses);

// A listener for a port of the host's loopback. It needs sys::watch_syns for the same endpoint beside it.
sys::Fd listen_and_hold(const sys::IpEndpoint& endpoint, bool transparent = false);

// The gateway's other sockets.
std::vector<sys::Fd> listen_inside(const policy::Network& network);

} // namespace sandbox
