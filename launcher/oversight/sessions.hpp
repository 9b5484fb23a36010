// The launches that are running on this host.
#pragma once

#include "launcher/oversight/commands.hpp"
#include "policy/wire/session_info.hpp"

namespace oversight {

struct Running : policy::SessionInfo {
    pid_t process = 0;
    std::string user = {};
};

// The user's own, or for root everyone's. Any process can claim to be a launch, so its description is not
// trusted.
std::vector<Running> find_sessions(const Selection& selection);

} // namespace oversight
