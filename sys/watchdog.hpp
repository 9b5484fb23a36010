#pragma once

#include "sys/fd.hpp"

#include <functional>
#include <thread>

namespace sys {

// Ends the process if it is still in this scope after a deadline. A thread does it, because a call on a
// hung NFS or FUSE mount yields only to a fatal signal.
class Watchdog {
public:
    // LAST_WORDS may end the process itself. If it returns, the status is that of our own failures.
    Watchdog(std::chrono::seconds deadline, std::function<void()> last_words);
    ~Watchdog();

private:
    Pipe finished_;
    std::thread thread_;
};

} // namespace sys
