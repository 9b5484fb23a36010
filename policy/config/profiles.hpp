// The agent profiles that apply to a launch, and the search for their programs.
#pragma once

#include "policy/config/config.hpp"

namespace policy {

struct Profile {
    std::string path;
    Layer layer; // its agent is filled in
    bool is_launched = false;
};

// The one that the command is named after, or else those that are enabled.
std::vector<Profile> find_profiles(const host::Host& host, const host::Installation& installation,
                                   const Session& session, const Launch& launch, sys::Strings& warnings);

// Adds the agent to a session, whose policy has just had the profile's settings merged in.
void apply_profile(Profile& profile, Session& session, const host::Host& host);

// The agent that COMMAND starts; null if none.
const Agent* launched_agent(const Session& session, const std::string& command);

void warn_without_login(const host::Host& host, const Session& session, const Agent& agent,
                        sys::Strings& warnings);

} // namespace policy
