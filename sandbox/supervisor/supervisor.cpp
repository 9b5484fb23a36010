#include "sandbox/supervisor/supervisor.hpp"

#include "audit/recorder.hpp"
#include "policy/config/credentials.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/model/store.hpp"
#include "sandbox/supervisor/authority.hpp"
#include "sandbox/supervisor/job_failure.hpp"
#include "sandbox/supervisor/new_links.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

void show_to_broker(Broker& broker, const policy::Plan& plan, int root,
                    const std::vector<Endpoint>& endpoints) {
    if (!policy::relocates(plan.backend)) broker.set_proc(sys::open_exact(root, "/proc"));
    for (const auto& endpoint : endpoints)
        broker.add_own_socket(sys::identity_of(sys::open_exact(root, endpoint.path).get()));
}

} // namespace

using Capture = policy::Network::Capture;

Supervisor::Supervisor(const policy::Session& session, const policy::Plan& plan,
                       const sys::Environment& launch, Step step, std::unique_ptr<AutomountRelay> automounts,
                       held::Guard& guard)
    : plan_(plan), config_{session, plan.layout, step.job, policy::site_variables(launch), step.nodes},
      step_(std::move(step)), chaperon_socket_(sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK)),
      chaperon_("chaperon", [this] { return sys::encode(config_); }),
      gateway_("gateway", [this] { return gateway_config(); }), automounts_(std::move(automounts)),
      guard_(guard) {
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &start_);
    if (!step_.is_step) config_.secrets = policy::secrets_in(launch, session.policy);
    // The user may have denied a host since the job was submitted, or may do so from now on.
    if (step_.is_step)
        gateway_.before_first_start =
            git_proxy_.before_first_start = [this] { granter_.catch_up([this] { take_order(); }); };
    chaperon_.sockets = {chaperon_socket_.get()};
    give_gateway(names_.get(), Role::names);
    if (step_.is_step) nodes_ = std::make_shared<JobNodes>(step_.nodes);
    for (const auto& variable : plan.variables.set) config_.own_variables.push_back(variable.first);
    config_.shares_scratch = step_.is_step && !policy::relocates(plan.backend);
    audit::begin_session(session);
    if (step_.staged_log)
        log_.emplace(session.job_file(step_.job), [this](const std::string& reason) {
            report_job_failure(config_.session, config_.site_variables, step_.job, reason);
        });
}

JoinInfo Supervisor::build(Backend& backend, const std::vector<Publication>& publications) {
    std::vector<Endpoint> endpoints{{inside::chaperon_socket, chaperon_socket_.get()},
                                    {inside::request_socket, granter_.socket()}};
    if (!policy::relocates(plan_.backend) && !plan_.protected_paths.empty())
        endpoints.push_back({inside::guard_socket, guard_.socket()});
    if (log_) endpoints.push_back({inside::log_socket, log_->socket()});
    // A visitor needs one in any case.
    if (needs_broker(plan_) || (plan_.can_broker && plan_.backend == policy::BackendKind::native)) {
        start_broker();
        endpoints.push_back({inside::broker_socket, broker_socket_.get()});
    }
    if (plan_.docker) {
        docker_socket_ = sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
        endpoints.push_back({inside::docker_socket, docker_socket_.get()});
        give_gateway(docker_socket_.get(), Role::docker);
    }
    if (plan_.git.is_proxied) {
        git_socket_ = sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
        endpoints.push_back({inside::git_socket, git_socket_.get()});
        git_proxy_.sockets = {git_socket_.get()};
    }
    if (plan_.injection.forwards_callbacks) {
        callback_socket_ = sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
        endpoints.push_back({inside::callback_socket, callback_socket_.get()});
        give_gateway(callback_socket_.get(), Role::login_callbacks);
    }
    policy::Layout layout = policy::relocates(plan_.backend) ? plan_.relocated : plan_.layout;
    guard_.adjust(layout);
    if (!plan_.injection.bundles.empty()) {
        authority_ = make_authority(config_.session.policy, plan_.injection, layout);
        give_gateway(authority_.get(), Role::authority);
    }

    backend.start_building(std::move(layout), plan_.private_ipc, endpoints);
    // A step has the soft limits that the agent submitted, under which the recorder could lose records. The
    // keeper was forked earlier, and is not affected.
    if (step_.is_step) sys::raise_soft_limits();
    audit::start_recorder(config_.session, step_.is_step ? step_.job : "");
    if (broker_) broker_->set_keeper(backend.process);
    Confinement confinement = confinement_of(plan_, step_.one_task); // while the keeper builds

    if (step_.is_step)
        audit::record(audit::Event::job_start, step_.job,
                      sys::cat("a step of job ", step_.job, " starts, with the ",
                               policy::name_of(plan_.backend), " backend"));
    JoinInfo join_info{backend.await_namespaces(), std::move(confinement)};
    if (broker_) show_to_broker(*broker_, plan_, backend.root.get(), endpoints);
    std::vector<int> for_guard{backend.root.get()};
    if (!join_info.namespaces.empty())
        sys::append(for_guard, {join_info.namespaces.at(user_namespace).get(),
                                join_info.namespaces.at(mount_namespace).get()});
    guard_.watch(backend.process, for_guard);
    guarded_ = &backend;
    if (!plan_.automounts.empty()) {
        if (!automounts_) automounts_ = std::make_unique<AutomountRelay>();
        automounts_->start(plan_, join_info.namespaces);
    } else {
        automounts_.reset();
    }
    if (config_.session.policy.flag("network_ask")) {
        request_socket_ = sys::open_exact(backend.root.get(), inside::request_socket);
        give_gateway(request_socket_.get(), Role::request_socket);
    }
    login_sync_.emplace(plan_.synced_files, backend.root.get());
    if (plan_.network.capture == Capture::own_namespace && !join_info.namespaces.empty())
        connect_namespace(backend, join_info, publications);
    return join_info;
}

void Supervisor::end(Backend& backend) {
    if (step_.is_step && backend.was_killed())
        announce_end("the sandbox's first process was killed, and all in it with that");
    backend.end();
    granter_.end();
    automounts_.reset();
    if (plan_.docker) gateway_.finish();
}

void Supervisor::stop_login_sync() {
    if (login_sync_) login_sync_->stop();
}

sys::Strings Supervisor::conclude() {
    sys::Strings warnings = sys::concat(guard_.finish(), new_links_in(plan_.agent_state, start_));
    if (login_sync_) sys::append(warnings, login_sync_->finish());
    return warnings;
}

void Supervisor::add_to_job_log(const sys::Strings& lines) {
    if (!log_) return;
    log_->finish();
    for (const auto& line : lines) log_->add(sys::cat("agent-sandbox: ", sys::printable(line), "\n"));
    log_->update();
}

void Supervisor::give_gateway(int socket, Role role) {
    const bool is_socket =
        !sys::contains(std::array{Role::user_namespace, Role::network_namespace, Role::redirected_flows,
                                  Role::authority, Role::request_socket, Role::names},
                       role);
    (is_socket ? gateway_.sockets : gateway_.extras).push_back(socket);
    (is_socket ? socket_roles_ : extra_roles_).push_back(role);
}

void Supervisor::watch(int fd, const std::function<bool()>& when_readable) {
    floodable_.push_back({fd, [=, this] {
                              if (!when_readable())
                                  std::erase_if(floodable_,
                                                [&](const sys::Watch& it) { return it.fd == fd; });
                          }});
}

void Supervisor::start_broker() {
    broker_ = std::make_shared<Broker>(config_.session, plan_, nodes_);
    broker_socket_ = sys::unix_socket(SOCK_DGRAM | SOCK_NONBLOCK);
    watch(broker_socket_.get(), [this] {
        // The broker holds descriptors for each call. The task has inherited the user's limits by now.
        sys::raise_soft_limits();
        broker_->serve_tasks(std::move(broker_socket_));
        return false;
    });
    if (broker_->gateway_socket) give_gateway(broker_->gateway_socket.get(), Role::brokered);
}

void Supervisor::connect_namespace(const Backend& backend, const JoinInfo& join_info,
                                   const std::vector<Publication>& publications) {
    for (const auto& socket : backend.network_sockets) give_gateway(socket.get(), Role::captured);
    for (const auto& [address, port] : publications) {
        listeners_.push_back(sys::ip_listener({address.value_or(sys::ip("127.0.0.1")), port}, SOCK_STREAM));
        give_gateway(listeners_.back().get(), address ? Role::published : Role::own_user);
    }
    give_gateway(join_info.namespaces.at(user_namespace).get(), Role::user_namespace);
    give_gateway(join_info.namespaces.at(network_namespace).get(), Role::network_namespace);
}

std::string Supervisor::gateway_config() const {
    policy::GatewayConfig config{config_.session, plan_.network, socket_roles_};
    sys::append(config.roles, extra_roles_);
    if (nodes_) config.job_nodes = nodes_->names;
    std::tie(config.secrets, config.source_environment) =
        std::tie(config_.secrets, plan_.injection.source_environment);
    config.logins = plan_.injection.logins;
    if (plan_.docker) std::tie(config.layout, config.restrictions) = std::tie(config_.layout, restrictions_);

    return sys::encode(config);
}

std::string Supervisor::git_proxy_config() const {
    const std::string& store = plan_.store.directory;
    return sys::encode(policy::GitProxyConfig{config_.session, config_.layout, plan_.network.mode,
                                              plan_.injection.source_environment, plan_.git.config,
                                              store.empty() ? "" : policy::held_in(store)});
}

void Supervisor::adopt(const Order& order, std::vector<sys::Fd> listeners) {
    std::tie(config_.session, config_.layout, restrictions_) =
        std::tie(order.session, order.layout, order.restrictions);

    if (broker_) broker_->set_rules(order.session.policy);
    on_new_rules(order.session.policy);
    chaperon_.update();
    git_proxy_.update();
    gateway_.update(sys::numbers_of(listeners));
    for (auto& listener : listeners)
        give_gateway(listeners_.emplace_back(std::move(listener)).get(), Role::captured);
}

void Supervisor::take_order() {
    const bool is_alive = granter_.take_order([this](const Order& order, std::vector<sys::Fd> listeners) {
        if (order.kind == Order::Kind::adopt) {
            adopt(order, std::move(listeners));
            return;
        }
        if (order.kind == Order::Kind::notify) sys::report(order.notice);
        (void)!write(sys::Fd(open("/dev/tty", O_WRONLY | O_NONBLOCK | O_CLOEXEC)).get(), "\a", 1);
    });
    if (is_alive || step_.is_step) return;
    const bool had_limit = config_.session.policy.amount("session_max_time") > 0;
    sys::report(sys::cat("the granter has died, so ",
                         had_limit ? "the sandbox ends" : "requests and `enter` fail until the next launch"));
    if (had_limit && guarded_ != nullptr) std::exchange(guarded_, nullptr)->end();
}

void Supervisor::announce_end(const std::string& reason) {
    sys::report(reason);
    if (log_) log_->add(sys::cat("agent-sandbox: ", reason, "\n"));
    if (step_.is_step)
        audit::record(audit::Event::job_failure, step_.job, sys::cat("job ", step_.job, ": ", reason));
}

void Supervisor::end_unguarded() {
    announce_end("the guard of the protected paths has died, so the sandbox ends");
    std::exchange(guarded_, nullptr)->end();
}

size_t Supervisor::serve_until(const std::vector<int>& fds) {
    std::optional<size_t> ready;
    while (!ready) {
        std::vector<sys::Watch> watches(fds.size());
        for (size_t i = 0; i < fds.size(); ++i) watches[i] = {fds[i], [&ready, i] { ready = i; }};
        if (guarded_ != nullptr) watches.push_back({guard_.watched(), [this] { end_unguarded(); }});
        watches.push_back({granter_.watched(), [this] { take_order(); }});
        if (log_) watches.push_back({log_->watched(), [this] { log_->update(); }});
        if (login_sync_) watches.push_back({login_sync_->watched(), [this] { login_sync_->start(); }});
        for (Service* service : {&chaperon_, &gateway_, &git_proxy_})
            for (const int fd : service->watched())
                watches.push_back({fd, [service] { service->handle_ready(); }});
        // The agent can flood these, so they come last.

        sys::append(watches, floodable_);
        sys::handle_first(watches);
    }
    return *ready;
}

} // namespace sandbox
