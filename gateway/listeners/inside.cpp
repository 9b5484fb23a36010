#include "gateway/gateway.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <sched.h>

namespace gateway {

// Only a process with one thread can enter a user namespace, and it cannot come back.
sys::Fd Inside::socket(const std::function<sys::Fd()>& make) const {
    const sys::Child child = sys::fork_connected([&](int parent) {
        sys::check(setns(user_namespace, CLONE_NEWUSER), "cannot enter the sandbox's user namespace");
        sys::check(setns(network_namespace, CLONE_NEWNET), "cannot enter the sandbox's network");
        sys::send_message(parent, "", {make().get()});
        return 0;
    });
    sys::wait_for(child.process);
    auto message = sys::receive_message(child.socket.get());
    if (!message) sys::fail("cannot make a socket in the sandbox's network");
    return std::move(message->fds.at(0));
}

} // namespace gateway
