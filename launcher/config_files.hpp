// The commands that write the user's config files. None overwrites anything.
#pragma once

#include "policy/config/config.hpp"

namespace launcher {

// At a first launch. Does nothing if there is any config, or the file cannot be written.
void deploy_template(const host::Host& host);

void config_init(const host::Host& host);
// Converts the user's files, or prints the TOML for FILE if one is named.
void config_import(const host::Host& host, const std::string& file);

} // namespace launcher
