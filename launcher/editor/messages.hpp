// What may pass between an editor and an agent that speak the Agent Client Protocol, which is JSON-RPC with
// one message on a line. The editor runs outside the sandbox, and would read files and run commands for the
// agent.
#pragma once

#include "sys/text.hpp"

namespace launcher {

// By the names that agents give to that protocol.
bool serves_editor(const sys::Strings& command);

// The editor's LINE with its newline, less any offer of files and terminals.
std::string for_agent(const std::string& line);

struct Judgement {
    std::string for_editor = {}, for_agent = {}; // each is empty, or a line with its newline
    std::string problem = {};                    // why the editor gets nothing
};
// What the editor gets is written anew, so that it cannot be read in another way than it was here. Throws if
// the LINE is past a limit.
Judgement judge_agents_line(const std::string& line);

} // namespace launcher
