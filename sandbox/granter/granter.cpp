#include "sandbox/granter/granter.hpp"

#include "audit/recorder.hpp"
#include "sandbox/granter/visits.hpp"

#include <unistd.h>

namespace sandbox {

void Granter::start(const Served& served) {
    sys::Fd visits;
    // A step without it still runs, and only cannot be looked into.
    if (!served.job.empty()) sys::error_of([&] { visits = listen_for_steps(served, step_socket_); });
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

bool Granter::take_order(const std::function<void(const Order&)>& carry_out) {
    const auto message = sys::receive_message(child_.socket.get());
    if (!message) {
        child_.socket.close();
        return false;
    }
    const auto order = sys::decode<Order>(sys::content_of(message->fds.at(0)));
    carry_out(order);
    if (order.kind == Order::Kind::adopt) sys::send_if_open(child_.socket.get(), true);
    return true;
}

void Granter::end() {
    if (!step_socket_.empty()) unlink(step_socket_.c_str());
    child_.socket.close();
}

} // namespace sandbox
