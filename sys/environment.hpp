// Environment variables, as a map.
#pragma once

#include "sys/text.hpp"

#include <map>

namespace sys {

using Environment = std::map<std::string, std::string, std::less<>>;

// Reads a null-terminated array of NAME=VALUE.
Environment to_environment(const char* const* entries);
// Reads NAME=VALUE entries that NUL bytes separate.
Environment parse_environment(std::string_view entries);
Environment current_environment();
Strings to_entries(const Environment& environment);
// Empty if the variable is unset.
std::string lookup(const Environment& environment, std::string_view name);

// The same for this process.
std::string variable(const std::string& name);
bool is_variable_name(std::string_view name);

} // namespace sys
