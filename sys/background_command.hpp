// A program that runs in the background with a time limit, while its output is collected.
#pragma once

#include "sys/environment.hpp"
#include "sys/fd.hpp"

#include <sys/types.h>

namespace sys {

class BackgroundCommand {
public:
    explicit BackgroundCommand(const Strings& words, const Environment& environment = current_environment());
    ~BackgroundCommand();

    // Whether it succeeds within that time from its start, and before INTERRUPTION is readable.
    bool succeeds(std::chrono::seconds timeout, int interruption = -1);
    [[nodiscard]] std::string output() const;
    // The last line of its stderr, or a sentence that says that it took too long.
    [[nodiscard]] std::string error_text() const;

private:
    Fd output_, errors_;
    pid_t process_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::optional<int> status_;
};

} // namespace sys
