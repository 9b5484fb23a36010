#include "sandbox/supervisor/service.hpp"

#include "audit/recorder.hpp"
#include "host/installation.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <sys/socket.h>

namespace sandbox {

void Service::handle_ready() {
    if (exit_socket_)
        reap();
    else
        start();
}

void Service::update(std::vector<int> added) const {
    if (!exit_socket_) return;
    const sys::Fd config = sys::memory_file("config", config_());
    added.insert(added.begin(), config.get());
    // The message is empty, so that it arrives in one piece. A program that has just died gets the config at
    // its restart.
    sys::error_of([&] { sys::send_message(exit_socket_.get(), "", added); });
}

void Service::finish() {
    if (!has_run()) return;
    if (exit_socket_ && sys::wait_readable({exit_socket_.get()}, std::chrono::milliseconds(0))) reap();
    if (!exit_socket_) start();
    if (exit_socket_) sys::shut_down_and_wait(exit_socket_.get(), std::chrono::seconds(30));
}

void Service::start() try {
    if (!has_run()) before_first_start();
    auto [ours, theirs] = sys::socket_pair();
    const sys::Fd config = sys::memory_file("config", config_());
    std::vector<int> fds{config.get(), -1, -1, theirs.get(), audit::recorder_socket()};
    sys::append(fds, sockets);
    sys::append(fds, extras);
    process_ = sys::spawn({host::own_program(name_), {name_}, {}, fds});
    exit_socket_ = std::move(ours);
    started_ = std::chrono::steady_clock::now();
} catch (const sys::Error& error) {
    sys::report(error.what());
    drop_pending();
}

void Service::reap() {
    exit_socket_.close();
    const int status = sys::wait_for(process_);
    if (WIFEXITED(status) || std::chrono::steady_clock::now() - started_ < std::chrono::milliseconds(100))
        drop_pending();
}

// Drops one waiting connection or datagram. Otherwise a program that cannot start would be started again and
// again for it.
void Service::drop_pending() const {
    for (const int socket : sockets)
        if (!sys::accept_from(socket)) recv(socket, nullptr, 0, MSG_DONTWAIT);
}

} // namespace sandbox
