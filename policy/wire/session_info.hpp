// The description of a running launch. The launcher holds it in a memory file, where `agent-sandbox ps` finds
// it.
#pragma once

#include <csignal>
#include <string>

namespace policy {

inline constexpr const char* session_info_name = "agent-sandbox-session";

struct SessionInfo {
    std::string session, project, command;
    unsigned long start = 0; // in seconds since 1970
};

// On this, a launcher kills its command and ends as usual. It passes other signals on.
inline int stop_signal() { return SIGRTMAX; }

} // namespace policy
