#pragma once

#include "policy/wire/service_config.hpp"
#include "sandbox/backends/native/automount_relay.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/capture/broker.hpp"
#include "sandbox/run/signal_relay.hpp"
#include "sandbox/supervisor/job_log.hpp"
#include "sandbox/supervisor/login_sync.hpp"
#include "sandbox/supervisor/project_watch.hpp"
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

// Stays outside a sandbox and serves it: holds the sockets of the chaperon and the gateway, brokers its
// connections if need be, and keeps the job's log complete.
class Supervisor {
public:
    // LAUNCH is the environment in which the user or Slurm started us.
    Supervisor(const policy::Session& session, const policy::Plan& plan, const sys::Environment& launch,
               Step step);

    JoinInfo build(Backend& keeper, const std::vector<Publication>& publications = {});
    // Serves until one of FDS is readable, and returns its index.
    size_t serve_until(const std::vector<int>& fds);

    // A launch ends with these three, in this order. The last two wait for the home directory.
    void end(Backend& keeper);
    void stop_login_sync();
    // Carries the login out, and returns what the user must hear.
    sys::Strings conclude();
    // All three for a step, whose log gets the warnings.
    void finish_step(Backend& keeper);

    // For what captures the network.
    using Role = policy::GatewayConfig::Role;
    void give_gateway(int socket, Role role);
    // Until WHEN_READABLE returns false.
    void watch_capture(int fd, std::function<bool()> when_readable);
    [[nodiscard]] bool has_served() const { return chaperon_.has_run() || gateway_.has_run(); }
    [[nodiscard]] JobNodes& nodes() const { return *nodes_; }

    // Where the right to mount is a capability, the caller gives it one that has kept that.
    std::unique_ptr<AutomountRelay> automounts;

private:
    void start_broker();
    void connect_namespace(const Backend& keeper, const JoinInfo& join_info,
                           const std::vector<Publication>& publications);
    [[nodiscard]] std::string gateway_config() const;
    void adopt_task_listener() noexcept;

    const policy::Plan& plan_;
    policy::ChaperonConfig config_;
    Step step_;
    sys::Fd chaperon_socket_, broker_socket_, docker_socket_, authority_;
    sys::Environment secrets_;
    std::vector<sys::Fd> published_;
    std::vector<Role> socket_roles_, extra_roles_;
    Service chaperon_, gateway_;
    std::shared_ptr<JobNodes> nodes_;
    std::shared_ptr<Broker> broker_;
    std::optional<JobLog> log_;
    ProjectWatch watch_;
    std::optional<LoginSync> login_sync_;
    long turn_ = 0;
    int capture_ = -1;
    std::function<bool()> attend_capture_;
};

} // namespace sandbox
