// Writing settings as TOML.
#pragma once

#include "policy/config/layer.hpp"

namespace policy {

std::string toml_string(std::string_view text);
// A single value as TOML writes it.
std::string toml_scalar(const Setting& setting, const std::string& text);

// The pattern for `match` that names this project and no other.
std::string match_for(const std::string& project);
// One file that says what LAYERS say in turn.
std::string to_toml(const std::vector<Layer>& layers);

// The user's config file as it is first written: every setting, commented out.
std::string config_template();

} // namespace policy
