// Loading a session: finding the config files, and merging defaults, admin, user, conf.d, launch and agent
// profiles, in that order.
#pragma once

#include "host/host.hpp"
#include "host/installation.hpp"
#include "policy/config/layer.hpp"
#include "policy/model/session.hpp"

namespace policy {

// What the command line adds.
struct Launch {
    std::string project; // absolute; where the user is, unless IS_NAMED
    std::string command;
    Layer flags;
    std::vector<std::uint16_t> published = {}; // on an address other than the loopback
    bool is_named = true; // otherwise the project is the top of the repository that holds that directory
};

// The files that make up one layer of the user's: its TOML file, or else the bash tool's.
struct ConfigSlot {
    std::string toml;
    sys::Strings shell;
};

std::string home_of(const host::Host& host);
std::string config_directory_of(const host::Host& host);
std::string state_directory_of(const host::Host& host);
// The user's layer first, then those of conf.d in lexical order.
std::vector<ConfigSlot> config_slots(const host::Host& host);
// By its name's ending, as TOML or as the bash tool's syntax. None if the file is missing.
std::optional<Layer> read_layer(const host::Host& host, const std::string& path);

// The defaults with this host's admin file merged in. None if there is no admin file.
std::optional<Policy> load_admin_policy(const host::Host& host);

// Everything in a session but its id.
Session load_session(const host::Host& host, const host::Installation& installation, const Launch& launch,
                     sys::Strings& warnings);

} // namespace policy
