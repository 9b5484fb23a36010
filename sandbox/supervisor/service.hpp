// A Service is the chaperon, the gateway or the git proxy. It starts when one of its sockets is first used,
// and again after a crash. The supervisor keeps the sockets, so what comes in meanwhile waits, and goes
// nowhere else.
#pragma once

#include "sys/fd.hpp"

#include <functional>

#include <sys/types.h>

namespace sandbox {

class Service {
public:
    Service(std::string name, std::function<std::string()> config)
        : name_(std::move(name)), config_(std::move(config)) {}

    std::vector<int> sockets; // it gets these,
    std::vector<int> extras;  // and then these

    // What to wait for before calling handle_ready().
    [[nodiscard]] std::vector<int> watched() const {
        return exit_socket_ ? std::vector{exit_socket_.get()} : sockets;
    }
    void handle_ready();
    [[nodiscard]] bool has_run() const { return process_ != 0; }
    // If the program is running, gives it the config as that is now, and the ADDED sockets.
    void update(std::vector<int> added = {}) const;
    std::function<void()> before_first_start = [] {};
    // If the program has ever run, has it clear up, and waits for that.
    void finish();

private:
    void start();
    void reap();
    void drop_pending() const;

    std::string name_;
    std::function<std::string()> config_;
    sys::Fd exit_socket_; // closes when either we or the program end
    pid_t process_ = 0;
    std::chrono::steady_clock::time_point started_;
};

} // namespace sandbox
