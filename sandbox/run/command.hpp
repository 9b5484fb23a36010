// The command that a sandbox runs, and the exec that starts it.
#pragma once

#include "sys/environment.hpp"

#include <sys/types.h>

namespace sandbox {

struct Invocation {
    std::string directory;
    sys::Strings command;
    sys::Environment environment;
    sys::Strings modules = {};  // for Lmod to load first
    mode_t denied_to_owner = 0; // the bits that allow_owner_in_umask has taken from the umask
};

// A command that has Lmod load the MODULES, if there are any, and then becomes COMMAND.
sys::Strings with_modules(const sys::Strings& modules, sys::Strings command);

// If the exec fails, prints why and returns the status that a shell would.
int exec_command(const Invocation& invocation);

// The terminal on stdio; empty if there is none.
std::string own_terminal();

} // namespace sandbox
