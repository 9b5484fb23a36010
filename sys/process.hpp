#pragma once

#include "sys/environment.hpp"

#include <functional>

#include <sys/types.h>

namespace sys {

// Runs BODY in a child of this single-threaded process; what it returns is the exit status.
// NAMESPACES are CLONE_NEW* flags.
pid_t fork_child(const std::function<int()>& body, int namespaces = 0);

struct Program {
    std::string path;
    Strings arguments; // from the program's name on
    Environment environment;
    std::vector<int> fds; // its descriptors 0, 1, 2...; negative for /dev/null. It inherits no others.
    std::optional<mode_t> umask = {};
    std::map<int, unsigned long> soft_limits = {}; // by RLIMIT_* number
    bool last_exec = false;                        // execve fails for it and its children
};

// Starts a program in "/", in a session of its own, with default signals. Safe in a threaded process.
pid_t spawn(const Program& program);

// Becomes COMMAND, found on ENVIRONMENT's PATH. Returns the errno if that fails.
int execute(const Strings& command, const Environment& environment);

// Returns the wait status.
int wait_for(pid_t child);
// As in "exit status 1" or "signal 9".
std::string describe_status(int status);
// Ends this process as the one with that wait status ended.
[[noreturn]] void exit_like(int status);

// Changes what ps and pkill see of this process.
void rename_process(std::string_view name);
std::string host_name();

} // namespace sys
