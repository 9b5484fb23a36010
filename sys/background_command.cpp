#include "sys/background_command.hpp"

#include "sys/file.hpp"
#include "sys/spawn.hpp"

#include <csignal>

#include <sys/wait.h>

namespace sys {

Trial::Trial(const Strings& words, const Environment& environment)
    : output_(memory_file("output", "")), errors_(memory_file("errors", "")),
      process_(spawn({words.at(0), words, environment, {-1, output_.get(), errors_.get()}})) {}

// A Slurm client releases its allocation on the first signal.
Trial::~Trial() {
    for (const int signal : {SIGTERM, SIGKILL}) {
        if (status_) return;
        kill(process_, signal);
        start_ = std::chrono::steady_clock::now();
        succeeds(std::chrono::seconds(3));
    }
}

bool Trial::succeeds(std::chrono::seconds patience, int interruption) {
    for (int status = 0; !status_;) {
        if (waitpid(process_, &status, WNOHANG) == process_)
            status_ = status;
        else if (std::chrono::steady_clock::now() > start_ + patience ||
                 wait_readable({interruption}, std::chrono::milliseconds(5)))
            return false;
    }
    return status_ == 0;
}

std::string Trial::output() const { return content_of(output_); }

std::string Trial::complaint() const {
    const Strings said = lines(content_of(errors_));
    if (!status_) return "it did not finish in time" + (said.empty() ? "" : ": " + said.back());
    return said.empty() ? "it failed without a word" : said.back();
}

} // namespace sys
