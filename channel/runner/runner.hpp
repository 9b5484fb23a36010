// The runner is the half of a channel that has the user's rights. It reads nothing from the agent or the chat
// service, and does only what channel/calls.hpp lists.
#pragma once

#include "channel/calls.hpp"
#include "policy/network/network_rules.hpp"
#include "policy/wire/channel_config.hpp"

namespace channel {

// Where the state is stored.
struct StateFile {
    int directory;
    std::string name;
};

// Returns when the bridge has ended, and the agent too. Its other threads go on.
void serve(const policy::ChannelConfig& config, const policy::Destination& service, const StateFile& state,
           const Lanes& lanes);

// Throws if the admin's rules deny the SERVICE by its name.
void check_service(const policy::ChannelConfig& config, const policy::Destination& service);

// For `channel launch PARENT DIRECTORY COMMAND...`, which becomes a launch that stops when its parent ends.
[[noreturn]] void become_launch(const sys::Strings& words);

} // namespace channel
