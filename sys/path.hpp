// Paths as text. Nothing here looks at a filesystem.
#pragma once

#include "sys/text.hpp"

namespace sys {

// The names in a path, without empty ones and ".".
Strings components(std::string_view path);
// Drops repeated and trailing slashes and ".". Keeps "..", whose meaning depends on links.
std::string tidy(std::string_view path);
// PATH itself if it is absolute.
std::string under(std::string_view directory, std::string_view path);
std::string parent(std::string_view path);
std::string leaf(std::string_view path);
// Whether PATH is DIRECTORY or lies below it. Both must be tidy.
bool within(std::string_view path, std::string_view directory);
bool within_any(std::string_view path, const Strings& directories);

// A relative path that stands for PATH and no other. It is a single name, unless that would be too long.
std::string name_for(std::string_view path);

} // namespace sys
