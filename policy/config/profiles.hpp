// The agent profiles that apply to a launch, and the search for their programs.
#pragma once

#include "policy/config/config.hpp"

namespace policy {

struct Profile {
    std::string path;
    Layer layer; // its agent is filled in
};

// Those that are enabled, and the one that the command is named after.
std::vector<Profile> find_profiles(const host::Host& host, const host::Installation& installation,
                                   const Session& session, const std::string& command,
                                   sys::Strings& warnings);

// The agent that COMMAND starts; null if none.
const Agent* launched_agent(const Session& session, const std::string& command);

void warn_without_login(const host::Host& host, const Session& session, const Agent& agent,
                        sys::Strings& warnings);

} // namespace policy
