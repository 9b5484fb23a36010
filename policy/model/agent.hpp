// An Agent is the [agent] section of a profile, with the paths of its program. Tickets hold these, so only
// append members.
#pragma once

#include "sys/text.hpp"

#include <map>

namespace policy {

struct Agent {
    // Arguments to put before the user's, unless one of the user's starts with a word of `unless`.
    struct Arguments {
        sys::Strings words, unless;
        bool operator==(const Arguments&) const = default;
    };

    std::string name;
    std::string program, node; // as PATH has them; empty if it has not
    std::vector<Arguments> arguments;
    std::string instructions;
    // The rest that are paths lie in the home directory.
    sys::Strings instruction_files;
    sys::Strings login_files, login_variables;
    sys::Strings login_must_lack;                     // text by which a login file could run a command
    std::map<std::string, sys::Strings> carried_keys; // JSON pointers, by seeded file
    bool operator==(const Agent&) const = default;
};

} // namespace policy
