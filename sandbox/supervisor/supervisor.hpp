// The Supervisor stays outside a sandbox and serves it. It holds the sockets of the chaperon, the gateway and
// the git proxy, runs the broker if there is one, and keeps the job's log complete.
#pragma once

#include "held/guard.hpp"
#include "policy/wire/service_config.hpp"
#include "sandbox/backends/native/automount_relay.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/capture/broker.hpp"
#include "sandbox/granter/granter.hpp"
#include "sandbox/run/signal_relay.hpp"
#include "sandbox/store/login_sync.hpp"
#include "sandbox/supervisor/job_log.hpp"
#include "sandbox/supervisor/service.hpp"

namespace sandbox {

// Where the sandbox runs.
struct Step {
    std::string job;
    bool is_step = false;    // otherwise the user has launched it, though perhaps in a job
    bool staged_log = false; // it is the script of a job that a chaperon submitted
    bool one_task = true;
    std::string nodes = {}; // the job's, as a node list
};

// A port of the sandbox's that is reachable outside: at the address, or else on the loopback by this user
// alone.
struct Publication {
    std::optional<sys::IpAddress> address;
    std::uint16_t port = 0;
};

class Supervisor {
public:
    // LAUNCH is the environment in which the user or Slurm started us. Where the right to mount is a
    // capability, the caller has started AUTOMOUNTS while it still had that.
    Supervisor(const policy::Session& session, const policy::Plan& plan, const sys::Environment& launch,
               Step step, std::unique_ptr<AutomountRelay> automounts, held::Guard& guard);

    JoinInfo build(Backend& backend, const std::vector<Publication>& publications);
    void start_granter(const Served& served) { granter_.start(served); }
    // Serves until one of FDS is readable, and returns its index.
    size_t serve_until(const std::vector<int>& fds);

    // A sandbox ends with these three, in this order. The last two may wait for the home directory's server.
    void end(Backend& backend);
    void stop_login_sync();
    // Saves the login, checks the project, and returns the warnings for the user.
    sys::Strings conclude();
    // Does nothing unless the step is a batch job's script.
    void add_to_job_log(const sys::Strings& lines);

    // For what captures the network.
    using Role = policy::GatewayConfig::Role;
    void give_gateway(int socket, Role role);
    // After all else, until WHEN_READABLE returns false.
    void watch(int fd, const std::function<bool()>& when_readable);
    // It is called when a host has been granted or denied.
    std::function<void(const policy::Policy&)> on_new_rules = [](const policy::Policy&) {};
    [[nodiscard]] bool has_served() const {
        return chaperon_.has_run() || gateway_.has_run() || git_proxy_.has_run();
    }
    // With the live grants.
    [[nodiscard]] const policy::Layout& layout() const { return config_.layout; }
    [[nodiscard]] JobNodes& nodes() const { return *nodes_; }

private:
    // Says why the sandbox ends, wherever its user may look.
    void announce_end(const std::string& reason);
    void end_unguarded();
    void start_broker();
    void connect_namespace(const Backend& backend, const JoinInfo& join_info,
                           const std::vector<Publication>& publications);
    [[nodiscard]] std::string gateway_config() const;
    [[nodiscard]] std::string git_proxy_config() const;

    void take_order();
    void adopt(const Order& order, std::vector<sys::Fd> listeners);

    const policy::Plan& plan_;
    policy::ChaperonConfig config_;
    // As live grants have left them.
    std::vector<policy::Restriction> restrictions_ = plan_.restrictions;

    Step step_;
    sys::Fd chaperon_socket_, broker_socket_, docker_socket_, callback_socket_, git_socket_, authority_,
        request_socket_;
    sys::Fd names_ = sys::memory_file("names", "");
    std::vector<sys::Fd> listeners_; // for published ports, and granted ones
    std::vector<Role> socket_roles_, extra_roles_;
    Service chaperon_, gateway_;
    Service git_proxy_{"git-proxy", [this] { return git_proxy_config(); }};
    Granter granter_;
    std::unique_ptr<AutomountRelay> automounts_;
    std::shared_ptr<JobNodes> nodes_;
    std::shared_ptr<Broker> broker_;
    std::optional<JobLog> log_;
    held::Guard& guard_;
    Backend* guarded_ = nullptr; // which is ended if the guard is killed
    timespec start_{};
    std::optional<LoginSync> login_sync_;
    std::vector<sys::Watch> floodable_;
};

} // namespace sandbox
