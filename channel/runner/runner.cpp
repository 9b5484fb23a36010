#include "channel/runner/runner.hpp"

#include "channel/runner/jobs.hpp"
#include "gateway/filter/dialler.hpp"
#include "host/installation.hpp"
#include "launcher/live/sessions.hpp"
#include "launcher/oversight/cluster.hpp"
#include "sys/background_command.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <thread>

#include <sys/prctl.h>
#include <sys/wait.h>

namespace channel {
namespace {

using Kind = Call::Kind;
using namespace std::chrono_literals;
constexpr size_t max_output_size = 16U << 10;

using Handler = std::function<Reply(const Call&, std::vector<sys::Fd>&)>;

void serve_lane(int lane, const Handler& handle) {
    while (const auto message = sys::receive_message(lane)) {
        Reply reply;
        std::vector<sys::Fd> fds;
        reply.error = sys::error_of([&] { reply = handle(sys::decode<Call>(message->bytes), fds); });
        sys::send_if_open(lane, reply, sys::numbers_of(fds));
    }
}

// A button answers only the request that its message has shown.
std::string id_of(const launcher::Waiting& waiting) { return waiting.file + " " + waiting.target.describe(); }

bool take_stop_signal() {
    const sigset_t stop = sys::signal_set({policy::stop_signal()});
    const timespec at_once{};
    bool is_taken = false;
    while (sigtimedwait(&stop, nullptr, &at_once) > 0) is_taken = true;
    return is_taken;
}

class Local {
public:
    Local(const policy::ChannelConfig& config, const StateFile& state) : config_(config), state_(state) {}

    Reply handle(const Call& call, std::vector<sys::Fd>& fds) {
        switch (call.kind) {
        case Kind::launch: fds = launch(); return {};
        case Kind::end: is_stopped_ |= sys::contains(call.words, "last"); return {end()};
        case Kind::save: sys::replace_file(state_.directory, state_.name, call.words.at(0)); return {};
        case Kind::look: return look();
        case Kind::allow: return {answer(call.words.at(0), mailbox::Decision::Kind::allow)};
        case Kind::deny: return {answer(call.words.at(0), mailbox::Decision::Kind::deny)};
        default: sys::fail("that call is not for this lane");
        }
    }

    std::string end() {
        note_stop();
        if (launch_ == 0) return {};
        int status = 0;
        // An agent whose stdin has closed gets time to save its conversation and end by itself.
        const bool ends_by_itself = has_ended(status, 2s);
        note_stop();
        if (!ends_by_itself) {
            kill(launch_, policy::stop_signal());
            if (!has_ended(status, 10s) && kill(launch_, SIGKILL) == 0) sys::wait_for(launch_);
            take_stop_signal(); // the launch has passed ours back
        }
        // Until the next launch, `agent-sandbox ps` and `stop` find this process in its place.
        const policy::SessionInfo info{session_.empty() ? sys::random_token() : session_,
                                       config_.session.project, "channel", start_};
        if (!is_stopped_) info_ = sys::memory_file(policy::session_info_name, sys::encode(info));
        launch_ = 0;
        session_.clear();
        return ends_by_itself ? sys::describe_status(status) : "its output closed";
    }

private:
    bool has_ended(int& status, std::chrono::milliseconds time) const {
        for (; time > 0ms; time -= 20ms) {
            if (waitpid(launch_, &status, WNOHANG) != 0) return true;
            std::this_thread::sleep_for(20ms);
        }
        return false;
    }

    // The time limit counts from the channel's start, or an agent could escape it by ending just before.
    void note_stop() {
        const auto limit = static_cast<unsigned long>(config_.session.policy.amount("session_max_time"));
        is_stopped_ |= take_stop_signal() || (limit > 0 && sys::seconds_now() > start_ + limit);
        if (is_stopped_) info_.close();
    }

    std::vector<sys::Fd> launch() {
        info_.close();
        note_stop();
        if (launch_ != 0 || is_stopped_) sys::fail("the agent is running already, or was stopped");
        auto [stdio, agents_stdio] = sys::socket_pair();
        auto [errors, agents_errors] = sys::socket_pair();
        sys::Strings words{"channel", "launch", sys::cat(getpid()), config_.session.project,
                           host::this_installation().launcher};
        sys::append(words, sys::concat(sys::concat(config_.options, {"--"}), config_.command));
        launch_ = sys::spawn({host::own_program("channel"),
                              words,
                              sys::current_environment(),
                              {agents_stdio.get(), agents_stdio.get(), agents_errors.get()},
                              static_cast<mode_t>(config_.umask)});
        std::vector<sys::Fd> fds;
        fds.push_back(std::move(stdio));
        fds.push_back(std::move(errors));
        return fds;
    }

    [[nodiscard]] std::vector<launcher::Waiting> waiting(const launcher::Sessions& sessions) const {
        std::vector<launcher::Waiting> all = sessions.waiting();
        std::erase_if(all,
                      [&](const auto& it) { return it.askers[0].info.project != config_.session.project; });
        return all;
    }

    Reply look() {
        const mailbox::Mailbox mailbox(config_.session.state_directory);
        if (launch_ != 0 && session_.empty())
            for (const auto& sandbox : mailbox.sandboxes())
                if (sandbox.supervisor == launch_ && sandbox.host == sys::host_name())
                    session_ = sandbox.info.session;
        note_stop();
        Reply reply{.text = session_, .is_stopped = is_stopped_};
        if (mailbox.names("", ".request").empty()) return reply;
        for (const auto& it : waiting(launcher::Sessions()))
            reply.requests.push_back({id_of(it), it.askers[0].info.session, it.text()});
        return reply;
    }

    [[nodiscard]] std::string answer(const std::string& id, mailbox::Decision::Kind kind) const {
        const launcher::Sessions sessions;
        for (const auto& it : waiting(sessions)) {
            if (id_of(it) != id) continue;
            const mailbox::Result result =
                sessions.decide(it.askers[0].info.session, {kind, it.target}, it.askers);
            if (!result.is_done) sys::fail(result.text);
            return result.text;
        }
        sys::fail("that request is no longer waiting");
    }

    const policy::ChannelConfig& config_;
    const StateFile& state_;
    pid_t launch_ = 0;
    std::string session_;
    unsigned long start_ = sys::seconds_now();
    sys::Fd info_;
    bool is_stopped_ = false;
};

// Runs the launcher's subcommand for a session of this project.
std::string run_subcommand(const policy::ChannelConfig& config, const Call& call,
                           const std::string& session) {
    if (session.empty() || !sys::is_made_of(session)) sys::fail("that is no session's id");
    const bool stops = call.kind == Kind::stop;
    sys::BackgroundCommand command({host::this_installation().launcher, stops ? "stop" : "changes",
                                    stops ? "--project" : "--project-dir", config.session.project, session});
    const bool has_succeeded = command.succeeds(120s);
    const std::string output = command.output();
    // `stop` also fails, but without a word on stderr, if it finds nothing left to end.
    if (!has_succeeded && !output.starts_with("Ended 0 sessions on this host, and cancelled 0 jobs."))
        sys::fail(command.error_text());
    return output.size() <= max_output_size
               ? output
               : output.substr(0, output.rfind('\n', max_output_size)) + "\n(and more)";
}

Reply run_command(const policy::ChannelConfig& config, const slurm::Ask& ask, const Call& call) {
    if (call.kind == Kind::jobs)
        return {.jobs = ask ? batch_jobs(ask, config.session.project) : std::vector<Job>{}};
    if (call.kind == Kind::outcome) return {ask ? accounted_outcome(ask, call.words.at(0)) : ""};
    if (call.kind != Kind::changes && call.kind != Kind::stop) sys::fail("that call is not for this lane");
    Reply reply;
    std::string failures;
    for (const auto& session : call.words)
        if (const std::string error =
                sys::error_of([&] { reply.text += run_subcommand(config, call, session); });
            !error.empty())
            failures += error + "\n";
    if (!failures.empty()) sys::fail(failures);
    return reply;
}

// The user's own rules are for the sandbox, and the user has named this server. So only the admin's rules can
// deny it.
gateway::Judge judge_for(const policy::ChannelConfig& config, const policy::Destination& service) {
    policy::GatewayConfig rules;
    rules.session.policy = config.admin;
    rules.session.policy.list("network_blocklist_except")
        .push_back({service.text(), config.session.channel.origin});
    const bool is_isolated = config.admin.text("network_filter_mode") == "isolated";
    rules.network.mode = is_isolated ? policy::Network::Mode::isolated : policy::Network::Mode::filtered;
    return {rules, {}};
}

gateway::Task<> serve_dials(int lane, const policy::ChannelConfig& config, policy::Destination service) {
    const gateway::Judge judge = judge_for(config, service);
    const gateway::Dialler dialler(config.session.policy, judge);
    while (sys::receive_message(lane)) {
        try {
            gateway::Dialler::Outbound outbound = co_await dialler.dial(service);
            sys::send(lane, Reply{}, {outbound.socket.get()});
        } catch (const std::exception& error) {
            sys::send(lane, Reply{.error = error.what()});
        }
    }
}

} // namespace

void check_service(const policy::ChannelConfig& config, const policy::Destination& service) {
    judge_for(config, service).check(service);
}

void serve(const policy::ChannelConfig& config, const policy::Destination& service, const StateFile& state,
           const Lanes& lanes) {
    const sigset_t stop = sys::signal_set({policy::stop_signal()});
    sigprocmask(SIG_BLOCK, &stop, nullptr);
    prctl(PR_SET_NAME, "agent-sandbox"); // by which its launches and `stop` know it
    std::thread([&config, service, lanes] {
        gateway::start(serve_dials(lanes.network, config, service));
        gateway::run();
    }).detach();
    std::thread([&config, lanes, ask = oversight::find_slurm(30s)] {
        sys::error_of([&] {
            serve_lane(lanes.commands,
                       [&](const Call& call, auto&) { return run_command(config, ask, call); });
        });
    }).detach();
    // The launch's parent is this thread, which lives as long as the process.
    Local local(config, state);
    sys::error_of([&] { serve_lane(lanes.local, std::bind_front(&Local::handle, &local)); });
    local.end();
}

void become_launch(const sys::Strings& words) {
    sys::check(prctl(PR_SET_PDEATHSIG, policy::stop_signal()), "cannot tie the launch to its channel");
    if (sys::cat(getppid()) != words.at(1)) sys::fail("the channel has ended");
    sys::check(chdir(words.at(2).c_str()), "cannot enter ", words[2]);
    errno = sys::execute({words.begin() + 3, words.end()}, sys::current_environment());
    sys::fail_errno("cannot run the launcher");
}

} // namespace channel
