#include "sandbox/granter/granter.hpp"

#include "audit/recorder.hpp"
#include "sandbox/granter/visits.hpp"

#include <unistd.h>

namespace sandbox {

void Granter::start(const Served& served) {
    is_step_ = !served.job.empty();
    sys::Fd visits;
    // A step without it still runs, and only cannot be looked into.
    if (is_step_) sys::error_of([&] { visits = listen_for_steps(served, step_socket_); });
    child_ = sys::fork_connected([&](int supervisor) {
        std::vector<int> kept = sys::numbers_of(served.join_info.namespaces);
        sys::append(kept, {supervisor, requests_.get(), visits.get(), served.root,
                           served.grafter.descriptor(), audit::recorder_socket()});
        sys::detach(kept);
        sys::rename_process("granter");
        sys::check(chdir("/"), "cannot enter /");
        return serve_grants(served, supervisor, requests_.get(), std::move(visits));
    });
    requests_.close(); // so that a request fails if the process has died
}

bool Granter::take_order(const std::function<void(const Order&, std::vector<sys::Fd>)>& carry_out) {
    auto message = sys::receive_message(child_.socket.get());
    if (!message) {
        child_.socket.close();
        return false;
    }
    const auto order = sys::decode<Order>(sys::content_of(message->fds.at(0)));
    message->fds.erase(message->fds.begin());
    if (order.kind == Order::Kind::go_on)
        is_catching_up_ = false;
    else
        carry_out(order, std::move(message->fds));
    sys::send_if_open(child_.socket.get(), Notice::carried_out);
    return true;
}

// The home directory may not answer. The rules then change once it does.
void Granter::catch_up(const std::function<void()>& take) {
    if (!child_.socket) return;
    sys::send_if_open(child_.socket.get(), Notice::network_in_use);
    for (is_catching_up_ = true; is_catching_up_ && child_.socket &&
                                 sys::wait_readable({child_.socket.get()}, std::chrono::seconds(2));)
        take();
}

void Granter::end() {
    if (!step_socket_.empty()) unlink(step_socket_.c_str());
    if (is_step_ && child_.socket) sys::shut_down_and_wait(child_.socket.get(), std::chrono::seconds(1));
    child_.socket.close();
}

} // namespace sandbox
