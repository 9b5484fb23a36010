// The granter is a process beside each supervisor. It takes the sandbox's requests to the mailbox, carries
// out the user's decisions, lets visitors in, and keeps the time limit. It waits for the home directory,
// which the supervisor must not do, and it goes on while the supervisor is stopped with its command.
#pragma once

#include "policy/plan/explain.hpp"
#include "policy/wire/session_info.hpp"
#include "sandbox/backends/native/grafter.hpp"
#include "sandbox/run/signal_relay.hpp"
#include "sys/socket.hpp"

namespace sandbox {

// What the granter knows of its sandbox.
struct Served {
    const policy::Session& session;
    const policy::Plan& plan;
    const sys::Environment& environment; // in which the user or Slurm started the supervisor
    const JoinInfo& join_info;
    int root = -1;
    policy::SessionInfo info;
    std::string job; // empty for a launch
    bool is_batch = false;
    const Grafter& grafter;
};

// What the granter has the supervisor do. Listeners in the sandbox, for the gateway, may be attached.
struct Order {
    enum class Kind : std::uint8_t { adopt, ring, notify, go_on };
    Kind kind = Kind::ring;
    std::string notice = {};
    // These are to be adopted.
    policy::Session session = {};
    policy::Layout layout = {};
    std::vector<policy::Restriction> restrictions = {};
};

// What the supervisor tells the granter.
enum class Notice : std::uint8_t { carried_out, network_in_use };

class Granter {
public:
    // To be bound inside.
    [[nodiscard]] int socket() const { return requests_.get(); }
    // Call it once the sandbox is built, and before anything runs in it.
    void start(const Served& served);

    [[nodiscard]] int watched() const { return child_.socket.get(); }
    // When that is readable. Returns false if the process has died.
    bool take_order(const std::function<void(const Order&, std::vector<sys::Fd>)>& carry_out);
    // For a step that starts to use the network. Calls TAKE for each order, until the granter has looked in
    // the mailbox.
    void catch_up(const std::function<void()>& take);
    // A launch's granter clears up in the background. Slurm would kill a step's, so that is waited for.
    void end();

private:
    sys::Fd requests_ = sys::unix_socket(SOCK_SEQPACKET | SOCK_NONBLOCK);
    std::string step_socket_;
    sys::Child child_;
    bool is_step_ = false, is_catching_up_ = false;
};

// The granter's process. VISITS is the listener for a step's visitors, or empty.
int serve_grants(const Served& served, int supervisor, int requests, sys::Fd visits);

} // namespace sandbox
