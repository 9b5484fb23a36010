// The broker confines the network of a sandbox that shares the host's. The filter stops the sandbox's calls
// to socket, connect and listen, and the broker makes them instead. It connects directly to the sandbox's own
// servers and its job's nodes, and otherwise to the gateway.
//
// Where Landlock cannot keep the sandbox from the host's unix sockets, the broker checks connect for those
// too. It also sets groups and ACLs; see ownership.hpp.
#pragma once

#include "policy/model/session.hpp"
#include "policy/network/closed_hosts.hpp"
#include "sandbox/capture/host_guard.hpp"
#include "sandbox/capture/job_nodes.hpp"
#include "seccomp/notification.hpp"
#include "sys/socket.hpp"

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

namespace sandbox {

// Its threads keep it alive, since a connect that they make may block for minutes.
class Broker : public std::enable_shared_from_this<Broker> {
public:
    // NODES is null outside a job.
    Broker(const policy::Session& session, const policy::Plan& plan, std::shared_ptr<JobNodes> nodes);

    // Each task sends the descriptor on which its stopped calls arrive to that SOCKET. Answers those calls
    // from now on.
    void serve_tasks(sys::Fd socket);
    // The sandbox's own /proc. Call it before any task runs.
    void set_proc(sys::Fd proc) { proc_ = std::move(proc); }
    // One of ours inside, by its identity. Call it before any task runs.
    void add_own_socket(std::string identity) { own_sockets_.push_back(std::move(identity)); }
    void set_rules(const policy::Policy& policy);
    void set_keeper(pid_t process) {
        if (guard_) guard_->keeper = process;
    }

    // On this the gateway gets a socket for each connection. It is empty unless the broker captures the
    // network.
    sys::Fd gateway_socket;

private:
    [[nodiscard]] std::shared_ptr<const policy::NetworkRules> rules() const;
    bool in_background(std::function<void()> work);
    void serve(const std::shared_ptr<sys::Fd>& listener);
    void handle(const seccomp::Notification& call) const noexcept;
    void make_connection(const seccomp::Notification& call) const;
    [[nodiscard]] long connect_unix(const seccomp::Notification& call, const sys::Fd& socket,
                                    const std::string& bytes) const;
    [[nodiscard]] bool may_connect(const sys::Fd& found) const;
    [[nodiscard]] sys::Fd own_abstract_socket(const std::string& name, int type) const;
    [[nodiscard]] std::vector<pid_t> own_processes() const;
    [[nodiscard]] bool belongs_to_sandbox(const seccomp::Notification& call, const std::string& inode) const;
    [[nodiscard]] long make_listener(const seccomp::Notification& call) const;
    enum class Way : std::uint8_t { direct, loopback, gateway, refused };
    [[nodiscard]] Way way_to(const seccomp::Notification& call, const sys::IpEndpoint& destination) const;

    std::optional<HostGuard> guard_;
    mutable std::mutex mutex_; // for the rules
    std::shared_ptr<const policy::NetworkRules> rules_;
    std::shared_ptr<JobNodes> nodes_;
    policy::Network network_;
    policy::ClosedHosts closed_;
    std::string project_;
    sys::Strings sockets_, own_sockets_;
    sys::Fd proc_, to_gateway_;
    bool brokers_ids_;
    std::atomic<unsigned> threads_ = 0;
};

} // namespace sandbox
