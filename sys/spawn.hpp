// Starting another program, with only the descriptors and variables that it is given.
#pragma once

#include "sys/environment.hpp"

#include <sys/types.h>

namespace sys {

struct Program {
    std::string path;
    Strings arguments; // from the program's name on
    Environment environment;
    std::vector<int> fds; // its descriptors 0, 1, 2...; negative for /dev/null. It inherits no others.
    std::optional<mode_t> umask = {};
    std::map<int, unsigned long> soft_limits = {}; // by RLIMIT_* number
    std::string directory = "/";
};

// Starts a program in a session of its own, with default signals. Safe in a threaded process.
pid_t spawn(const Program& program);

struct ProgramOutput {
    pid_t process = 0; // the id that it had, which also names its process group
    int status = 0;    // from wait
    std::string text;
};

// Stands in a Program's descriptors for the memory file that run_and_capture reads.
inline constexpr int captured = -2;
ProgramOutput run_and_capture(Program program);

// Becomes COMMAND, found on ENVIRONMENT's PATH. Returns the errno if that fails.
int execute(const Strings& command, const Environment& environment);

} // namespace sys
