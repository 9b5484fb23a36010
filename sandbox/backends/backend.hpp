// A Backend builds one sandbox from a plan, runs a command in it, and ends it.
#pragma once

#include "sandbox/run/command.hpp"
#include "sandbox/run/signal_relay.hpp"

namespace sandbox {

// A socket to bind inside, for a process outside to serve.
struct Endpoint {
    std::string path;
    int socket;
};

class Backend {
public:
    virtual ~Backend() = default;

    virtual void start_building(policy::Layout layout, bool private_ipc,
                                const std::vector<Endpoint>& endpoints) = 0;
    // Returns the namespaces that a command must join, if it is to join any.
    virtual std::vector<sys::Fd> await_namespaces() = 0;
    // Runs a command inside, with the INHERITED descriptors besides stdio, and returns its wait status.
    virtual int run(const JoinInfo& join_info, const Invocation& invocation,
                    const std::vector<int>& inherited, const Waiter& wait) = 0;
    // Whether its first process has been killed from outside, and all that ran in it with that.
    [[nodiscard]] virtual bool was_killed() const { return false; }
    // Returns when nothing runs in the sandbox any more.
    virtual void end() noexcept = 0;

    pid_t process = 0; // all that is in the sandbox descends from it
    sys::Fd root;      // where the sandbox's own files are, once it is built
    std::vector<sys::Fd> network_sockets;
};

} // namespace sandbox
