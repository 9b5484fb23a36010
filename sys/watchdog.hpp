// A timer that ends the process if it is still in a scope after a deadline. A thread does that, because a
// call on a hung NFS or FUSE mount yields only to a fatal signal.
#pragma once

#include "sys/fd.hpp"

#include <atomic>
#include <functional>
#include <thread>

namespace sys {

class Watchdog {
public:
    // ON_TIMEOUT runs first, and may end the process itself. Otherwise the exit status is failure_status.
    Watchdog(std::chrono::seconds deadline, std::function<void()> on_timeout);
    ~Watchdog();

    // Starts the time anew.
    void note_progress() const { progress_ = std::chrono::steady_clock::now(); }

private:
    mutable std::atomic<std::chrono::steady_clock::time_point> progress_ = std::chrono::steady_clock::now();
    Pipe finished_;
    std::thread thread_;
};

} // namespace sys
