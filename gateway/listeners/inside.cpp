#include "gateway/gateway.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <sched.h>

namespace gateway {

// Only a process with one thread can enter a user namespace, and it cannot come back.
sys::Fd Inside::socket(const std::function<sys::Fd()>& make) const {
    auto sockets = sys::socket_pair();
    sys::wait_for(sys::fork_child([&] {
        sys::check(setns(user_namespace, CLONE_NEWUSER), "cannot enter the sandbox's user namespace");
        sys::check(setns(network_namespace, CLONE_NEWNET), "cannot enter the sandbox's network");
        sys::send_message(sockets.second.get(), "", {make().get()});
        return 0;
    }));
    sockets.second.close();
    auto message = sys::receive_message(sockets.first.get());
    if (!message) sys::fail("cannot make a socket in the sandbox's network");
    return std::move(message->fds.at(0));
}

} // namespace gateway
