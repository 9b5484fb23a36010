// The launches that are running.
#pragma once

#include "launcher/oversight/commands.hpp"
#include "mailbox/mailbox.hpp"

namespace oversight {

struct Running : policy::SessionInfo {
    pid_t process = 0;
    std::string user = {};
};

// On this host: the user's own, or for root everyone's. Any process can claim to be a launch, so its
// description is not trusted.
std::vector<Running> find_sessions(const Selection& selection);

mailbox::Mailbox own_mailbox();
// The caller's own, on the other hosts that share the home directory.
std::vector<mailbox::Presence> find_sessions_elsewhere(const Selection& selection);

} // namespace oversight
