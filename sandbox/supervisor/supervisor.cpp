#include "sandbox/supervisor/supervisor.hpp"

#include "audit/log.hpp"
#include "audit/recorder.hpp"
#include "policy/config/slurm_clients.hpp"
#include "sandbox/supervisor/authority.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

namespace sandbox {

using Capture = policy::Network::Capture;

Supervisor::Supervisor(const policy::Session& session, const policy::Plan& plan,
                       const sys::Environment& launch, Step step)
    : plan_(plan), config_{session, plan.layout, step.job, policy::site_variables(launch), step.nodes},
      step_(std::move(step)), chaperon_socket_(sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK)),
      chaperon_("chaperon", [this] { return sys::encode(config_); }),
      gateway_("gateway", [this] { return gateway_config(); }), watch_(config_.session, plan) {
    for (const auto& credential : session.policy.credentials)
        if (credential.source == policy::Credential::Source::environment && !step_.is_step)
            secrets_[credential.from] = sys::lookup(launch, credential.from);
    chaperon_.sockets = {chaperon_socket_.get()};
    if (step_.is_step) nodes_ = std::make_shared<JobNodes>(step_.nodes);
    for (const auto& variable : plan.variables.set) config_.own_variables.push_back(variable.first);
    audit::begin_session(session);
    if (step_.staged_log) log_.emplace(session.staging_file(step_.job));
}

JoinInfo Supervisor::build(Backend& keeper, const std::vector<Publication>& publications) {

    std::vector<Endpoint> endpoints{{inside::chaperon_socket, chaperon_socket_.get()}};
    if (log_) endpoints.push_back({inside::log_socket, log_->socket()});
    if (needs_broker(plan_)) {
        start_broker();
        endpoints.push_back({inside::broker_socket, broker_socket_.get()});
    }
    if (plan_.docker) {
        docker_socket_ = sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
        endpoints.push_back({inside::docker_socket, docker_socket_.get()});
        give_gateway(docker_socket_.get(), Role::docker);
    }
    policy::Layout layout = policy::relocates(plan_.backend) ? plan_.relocated : plan_.layout;
    if (!plan_.injection.bundles.empty()) {
        authority_ = make_authority(config_.session.policy, plan_.injection.bundles, layout);
        give_gateway(authority_.get(), Role::authority);
    }

    keeper.start_building(std::move(layout), plan_.private_ipc, endpoints);
    // A step has the limits that the agent gave it, under which records would be lost. The keeper has its
    // copy by now.
    if (step_.is_step) sys::raise_soft_limits();
    audit::start_recorder(config_.session);
    if (broker_) {
        if (auto& guard = broker_->guard) guard->keeper = keeper.process;
    }
    Confinement confinement = confinement_of(plan_, step_.one_task); // while the keeper builds
    if (step_.is_step)
        audit::record(audit::Event::job_start, step_.job,
                      sys::cat("a step of job ", step_.job, " starts, with the ",
                               policy::name_of(plan_.backend), " backend"));
    JoinInfo join_info{keeper.await_namespaces(), std::move(confinement)};
    if (!plan_.automounts.empty()) {
        if (!automounts) automounts = std::make_unique<AutomountRelay>();
        automounts->start(plan_, join_info.namespaces);
    } else {
        automounts.reset();
    }
    login_sync_.emplace(plan_.synced_files, keeper.root.get());
    if (plan_.network.capture == Capture::own_namespace && !join_info.namespaces.empty())
        connect_namespace(keeper, join_info, publications);
    return join_info;
}

void Supervisor::end(Backend& keeper) {
    keeper.end();
    automounts.reset();
    if (plan_.docker) gateway_.finish();
}

void Supervisor::stop_login_sync() {
    if (login_sync_) login_sync_->stop();
}

sys::Strings Supervisor::conclude() {
    sys::Strings warnings = watch_.changes();
    sys::append(warnings, watch_.new_links());
    if (login_sync_) sys::append(warnings, login_sync_->finish());
    return warnings;
}

void Supervisor::finish_step(Backend& keeper) {
    end(keeper);
    stop_login_sync();
    const sys::Strings warnings = conclude();
    audit::record(audit::Event::job_end, step_.job,
                  sys::cat("a step of job ", step_.job, " has ended", warnings.empty() ? "" : "; ",
                           sys::join(warnings, "; ")));
    audit::open_log_when_needed(config_.session, "supervisor");
    for (const auto& warning : warnings) {
        audit::log(audit::Level::error, sys::cat("job ", step_.job, ": ", warning));
        if (log_) log_->add(sys::cat("agent-sandbox: warning: ", sys::printable(warning), "\n"));
    }
    if (log_) log_->update();
    audit::flush_records();
}

void Supervisor::give_gateway(int socket, Role role) {
    const bool is_socket = !sys::contains(
        std::array{Role::user_namespace, Role::network_namespace, Role::redirected_flows, Role::authority},
        role);
    (is_socket ? gateway_.sockets : gateway_.extras).push_back(socket);
    (is_socket ? socket_roles_ : extra_roles_).push_back(role);
}

void Supervisor::watch_capture(int fd, std::function<bool()> when_readable) {
    capture_ = fd;
    attend_capture_ = std::move(when_readable);
}

void Supervisor::start_broker() {
    broker_ = std::make_shared<Broker>(config_.session, plan_, nodes_);
    broker_socket_ = sys::unix_socket(SOCK_DGRAM | SOCK_NONBLOCK);
    for (const auto& listener : broker_->gateway_listeners) give_gateway(listener.get(), Role::brokered);
}

void Supervisor::connect_namespace(const Backend& keeper, const JoinInfo& join_info,
                                   const std::vector<Publication>& publications) {
    for (const auto& socket : keeper.network_sockets) give_gateway(socket.get(), Role::captured);
    for (const auto& [address, port] : publications) {
        published_.push_back(sys::ip_listener({address.value_or(sys::ip("127.0.0.1")), port}, SOCK_STREAM));
        give_gateway(published_.back().get(), address ? Role::published : Role::own_user);
    }
    give_gateway(join_info.namespaces.at(user_namespace).get(), Role::user_namespace);
    give_gateway(join_info.namespaces.at(network_namespace).get(), Role::network_namespace);
}

std::string Supervisor::gateway_config() const {
    policy::GatewayConfig config{config_.session,
                                 plan_.network,
                                 socket_roles_,
                                 broker_ ? broker_->token : "",
                                 nodes_ ? nodes_->names : sys::Strings{},
                                 secrets_,
                                 plan_.injection.source_environment};
    sys::append(config.roles, extra_roles_);
    if (plan_.docker)
        std::tie(config.layout, config.restrictions) = std::tie(plan_.layout, plan_.restrictions);
    return sys::encode(config);
}

// Each task sends the descriptor on which its stopped calls arrive.
void Supervisor::adopt_task_listener() noexcept {
    try {
        auto message = sys::receive_message(broker_socket_.get());
        if (!message || message->fds.empty()) return;
        // The broker holds descriptors for each call. The task has inherited the user's limits by now.
        sys::raise_soft_limits();
        broker_->adopt(std::move(message->fds[0]));
    } catch (const std::exception&) {
        return; // the agent can send anything here
    }
}

size_t Supervisor::serve_until(const std::vector<int>& fds) {
    while (true) {
        std::vector<int> watched = fds;
        std::vector<std::function<void()>> handlers(fds.size());
        const auto watch = [&](int fd, std::function<void()> handler) {
            watched.push_back(fd);
            handlers.push_back(std::move(handler));
        };
        if (log_) watch(log_->watched(), [this] { log_->update(); });
        if (login_sync_) watch(login_sync_->watched(), [this] { login_sync_->start(); });
        for (Service* service : {&chaperon_, &gateway_})
            for (const int fd : service->watched()) watch(fd, [service] { service->handle_ready(); });
        // The agent can keep these busy, so they come last, and take turns at being the first of them.
        const auto first_busy = static_cast<long>(watched.size());
        watch(broker_socket_.get(), [this] { adopt_task_listener(); });
        watch(capture_, [this] { capture_ = attend_capture_() ? capture_ : -1; });
        turn_ = (turn_ + 1) % (static_cast<long>(watched.size()) - first_busy);
        std::rotate(watched.begin() + first_busy, watched.begin() + first_busy + turn_, watched.end());
        std::rotate(handlers.begin() + first_busy, handlers.begin() + first_busy + turn_, handlers.end());

        const size_t ready = sys::wait_readable(watched).value_or(0);
        if (ready < fds.size()) return ready;
        handlers[ready]();
    }
}

} // namespace sandbox
