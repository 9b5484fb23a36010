#pragma once

#include "sys/fd.hpp"

#include <functional>

#include <sys/types.h>

namespace sandbox {

// One of our programs, which starts when one of its sockets is first used, and again after a crash. Since the
// sockets stay ours, what comes in meanwhile waits, and goes nowhere else.
class Service {
public:
    Service(std::string name, std::function<std::string()> briefing)
        : name_(std::move(name)), briefing_(std::move(briefing)) {}

    std::vector<int> sockets; // it gets these,
    std::vector<int> extras;  // and then these

    // What to wait for before calling attend() with the one that is ready.
    [[nodiscard]] std::vector<int> watched() const {
        return lifeline_ ? std::vector{lifeline_.get()} : sockets;
    }
    void attend();
    [[nodiscard]] bool has_run() const { return process_ != 0; }
    // If the program has ever run, has it clear up, and waits for that.
    void finish();

private:
    void start();
    void bury();
    void turn_away() const;

    std::string name_;
    std::function<std::string()> briefing_;
    sys::Fd lifeline_; // closes when either we or the program end
    pid_t process_ = 0;
    std::chrono::steady_clock::time_point started_;
};

} // namespace sandbox
