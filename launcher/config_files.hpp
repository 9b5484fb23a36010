// The commands that write the user's config files. None overwrites anything.
#pragma once

#include "policy/config/config.hpp"
#include "policy/model/session.hpp"

namespace launcher {

// At a first launch. Does nothing if there is any config, or the file cannot be written.
void deploy_template(const host::Host& host);

void config_init(const host::Host& host);
// Converts the user's files, or prints the TOML for FILE if one is named.
void config_import(const host::Host& host, const std::string& file);

// What is done with the network rules of the form HOST/PATH; empty if there are none.
std::string describe_path_rules(const policy::Policy& policy);
// Prints a NOTICE, unless an earlier launch has printed the same.
void say_once(const policy::Session& session, const std::string& notice);

} // namespace launcher
