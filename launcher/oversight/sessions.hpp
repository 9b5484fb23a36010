// The launches that are running on this host.
#pragma once

#include "launcher/oversight/commands.hpp"
#include "policy/wire/session_info.hpp"

namespace oversight {

struct Running : policy::SessionInfo {
    pid_t process = 0;
    std::string user = {};
};

// The user's own, or for root everyone's. What they say of themselves is only text.
std::vector<Running> find_sessions(const Selection& selection);

} // namespace oversight
