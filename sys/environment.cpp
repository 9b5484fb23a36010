#include "sys/environment.hpp"

#include "sys/error.hpp"

#include <unistd.h>

namespace sys {

namespace {

void add_entry(Environment& environment, std::string_view entry) {
    if (const size_t equals = entry.find('='); equals != std::string_view::npos)
        environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
}

} // namespace

Environment to_environment(const char* const* entries) {
    Environment environment;
    for (; entries != nullptr && *entries != nullptr; ++entries) add_entry(environment, *entries);
    return environment;
}

Environment parse_environment(std::string_view entries) {
    Environment environment;
    for (const auto& entry : split(entries, '\0')) add_entry(environment, entry);
    return environment;
}

Environment current_environment() { return to_environment(environ); }

Strings to_entries(const Environment& environment) {
    Strings entries;
    for (const auto& [name, value] : environment) entries.push_back(cat(name, "=", value));
    return entries;
}

std::string lookup(const Environment& environment, std::string_view name) {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : found->second;
}

std::string variable(const std::string& name) {
    const char* value = getenv(name.c_str());
    return value == nullptr ? "" : value;
}

bool is_variable_name(std::string_view name) {
    return !name.empty() && leading_digits(name).empty() && is_made_of(name);
}

} // namespace sys
