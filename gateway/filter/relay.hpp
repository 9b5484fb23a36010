// The relay that copies bytes between a client and a server.
#pragma once

#include "gateway/filter/inspector.hpp"
#include "gateway/io/io.hpp"

namespace gateway {

// Throws Denied if the client may not name that host.
using NameCheck = std::function<void(const policy::Destination&)>;

// Copies both ways until both have ended. With a CHECK, the names that the client sends must pass it.
// HAS_PASSWORD says that the server is the site's proxy, and has been sent one.
void relay(Socket client, Socket server, Inspector inspector = Inspector(0), NameCheck check = {},
           bool has_password = false);

// An HTTP response with the reason as its body.
std::string http_failure(const std::string& status, const std::string& reason);

} // namespace gateway
