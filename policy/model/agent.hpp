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
    std::string runs = {}; // the agent whose profile and login this one uses, if any
    bool operator==(const Agent&) const = default;

    [[nodiscard]] const std::string& profile() const { return runs.empty() ? name : runs; }
};

// How to find one project's conversations in a directory where an agent keeps those of all projects.
struct Conversations {
    std::string directory; // relative to the home directory
    std::string pattern;   // of the files or directories below it, each of which is a conversation or several
    std::string marker;    // the file in such a directory that names its project
    std::string before_project; // the text before the project's path in the marker
    sys::Strings files;         // patterns of what is copied from such a directory; empty for all
    bool is_launched = false;   // its agent is the launch's command
    // For a conversation that is a file: a JSON pointer to the project's path in its first line. With neither
    // this nor a marker, all that the pattern matches is the project's.
    std::string project_pointer = {};
    bool operator==(const Conversations&) const = default;
};

} // namespace policy
