#include "sandbox/supervisor/service.hpp"

#include "audit/recorder.hpp"
#include "host/installation.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <sys/socket.h>

namespace sandbox {

void Service::attend() {
    if (lifeline_)
        bury();
    else
        start();
}

void Service::finish() {
    if (!has_run()) return;
    if (lifeline_ && sys::wait_readable({lifeline_.get()}, std::chrono::milliseconds(0))) bury();
    if (!lifeline_) start();
    if (lifeline_) sys::take_leave(lifeline_.get(), std::chrono::seconds(30));
}

void Service::start() {
    try {
        auto [ours, theirs] = sys::socket_pair();
        const sys::Fd briefing = sys::memory_file("briefing", briefing_());
        std::vector<int> fds{briefing.get(), -1, -1, theirs.get(), audit::recorder_socket()};
        sys::append(fds, sockets);
        sys::append(fds, extras);
        process_ = sys::spawn({sys::under(host::this_installation().programs, name_), {name_}, {}, fds});
        lifeline_ = std::move(ours);
        started_ = std::chrono::steady_clock::now();
    } catch (const sys::Error& error) {
        sys::report(error.what());
        turn_away();
    }
}

void Service::bury() {
    lifeline_.close();
    const int status = sys::wait_for(process_);
    if (WIFEXITED(status) || std::chrono::steady_clock::now() - started_ < std::chrono::milliseconds(100))
        turn_away();
}

// A program that cannot start would be started again and again for the same caller.
void Service::turn_away() const {
    for (const int socket : sockets)
        if (!sys::accept_from(socket)) recv(socket, nullptr, 0, MSG_DONTWAIT);
}

} // namespace sandbox
