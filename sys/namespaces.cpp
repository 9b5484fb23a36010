#include "sys/namespaces.hpp"

#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <sched.h>

namespace sys {

// Only a process with one thread can enter a user namespace, and it cannot come back.
Fd socket_in(int user_namespace, int network_namespace, const std::function<Fd()>& make) {
    const Child child = fork_connected([&](int parent) {
        const std::string error = error_of([&] {
            check(setns(user_namespace, CLONE_NEWUSER), "cannot enter the sandbox's user namespace");
            check(setns(network_namespace, CLONE_NEWNET), "cannot enter the sandbox's network");
            send_message(parent, "", {make().get()});
        });
        if (!error.empty()) send_message(parent, error);
        return 0;
    });
    wait_for(child.process);
    auto message = receive_message(child.socket.get());
    if (!message || message->fds.empty())
        fail(message ? message->bytes : "cannot make a socket in the sandbox's network");
    return std::move(message->fds[0]);
}

} // namespace sys
