#include "sys/background_command.hpp"

#include "sys/file.hpp"
#include "sys/spawn.hpp"

#include <csignal>

#include <sys/wait.h>

namespace sys {

BackgroundCommand::BackgroundCommand(const Strings& words, const Environment& environment)
    : output_(memory_file("output", "")), errors_(memory_file("errors", "")),
      process_(spawn({words.at(0), words, environment, {-1, output_.get(), errors_.get()}})) {}

// SIGTERM comes first, so that a Slurm client can release its allocation.
BackgroundCommand::~BackgroundCommand() {
    for (const int signal : {SIGTERM, SIGKILL}) {
        if (status_) return;
        kill(process_, signal);
        start_ = std::chrono::steady_clock::now();
        succeeds(std::chrono::seconds(3));
    }
}

bool BackgroundCommand::succeeds(std::chrono::seconds timeout, int interruption) {
    for (int status = 0; !status_;) {
        if (waitpid(process_, &status, WNOHANG) == process_)
            status_ = status;
        else if (std::chrono::steady_clock::now() > start_ + timeout ||
                 wait_readable({interruption}, std::chrono::milliseconds(5)))
            return false;
    }
    return status_ == 0;
}

std::string BackgroundCommand::output() const { return content_of(output_); }

std::string BackgroundCommand::error_text() const {
    const Strings printed = lines(content_of(errors_));
    if (!status_) return "it did not finish in time" + (printed.empty() ? "" : ": " + printed.back());
    return printed.empty() ? "it failed without a word" : printed.back();
}

} // namespace sys
