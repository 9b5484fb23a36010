// The granter's process: its loop, and its side of the mailbox.
#include "audit/audit.hpp"
#include "sandbox/granter/requests.hpp"
#include "sandbox/granter/visits.hpp"
#include "slurm/time.hpp"
#include "sys/file.hpp"

#include <csignal>
#include <set>

#include <unistd.h>

namespace sandbox {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Kind = mailbox::Decision::Kind;

class Process {
public:
    Process(const Served& served, int supervisor, int requests, sys::Fd visits)
        : served_(served), supervisor_(supervisor), visits_(std::move(visits)),
          mailbox_(served.session.state_directory), grants_(served),
          requests_(requests, mailbox_, grants_,
                    {[this] { listen(); }, [this] { return announce(); }, [this] { ring(); }}) {}

    void run() {
        // A step is reached only once it has asked, uses the network, or has a host that can be taken back.
        // The BPF programs let it use the network without a word to us.
        if (is_launch()) {
            sys::error_of([&] {
                announce();
                visits_ = listen_for_entries(mailbox_, served_.session.id);
            });
            set_time_limit();
        } else if (mailbox::has_live_hosts(served_.session) ||
                   served_.plan.network.capture == policy::Network::Capture::cgroup) {
            listen();
        }
        while (!has_ended_) sys::guarded([&] { serve_one(); });
        requests_.expire(Clock::time_point::max());
        if (!doorbell_) return;
        for (const auto& name : {name_ + ".presence", is_launch() ? served_.session.id + ".socket" : ""})
            if (!name.empty()) mailbox_.remove(name);
    }

private:
    [[nodiscard]] bool is_launch() const { return served_.job.empty(); }

    // What the agent can flood comes after all else.
    void serve_one() {
        while (!timers_.empty() && timers_.begin()->first <= Clock::now())
            timers_.extract(timers_.begin()).mapped()();
        if (std::exchange(supervisor_waits_, false)) {
            listen();
            tell({Order::Kind::go_on});
        }
        std::optional<Clock::time_point> next = requests_.expire(Clock::now());
        if (!timers_.empty())
            next = std::min(next.value_or(Clock::time_point::max()), timers_.begin()->first);
        // A firewall may keep the user's host from the doorbell.
        if (requests_.are_waiting() || is_unannounced_) {
            const auto interval = requests_.are_waiting() ? 1s : 5s;
            if (Clock::now() >= last_look_ + interval) look();
            next = std::min(next.value_or(Clock::time_point::max()), last_look_ + interval);
        }
        std::vector<sys::Watch> watches{
            {supervisor_, [this] { hear_supervisor(); }},
            {visits_.get(),
             [this] { admit_visitor(served_, grants_.session(), sys::accept_from(visits_.get())); }}};
        if (doorbell_)
            watches.push_back({doorbell_->watched(),
                               [this, &doorbell = *doorbell_] { doorbell.answer([this] { look(); }); }});
        sys::append(watches, requests_.watches());
        sys::handle_first(watches, next);
    }

    // The file is written again if the directory has been deleted.
    std::string announce() {
        if (!doorbell_) doorbell_.emplace(is_launch() ? served_.session.id : sys::random_token());
        const mailbox::Presence presence{served_.info, sys::host_name(), served_.job, supervisor_id_,
                                         doorbell_->address};
        name_ = presence.name();
        if (!presence_ ||
            !sys::is_same_file(presence_.get(), sys::cat(mailbox_.directory, "/", name_, ".presence")))
            presence_ = mailbox_.put(name_ + ".presence", sys::encode(presence));
        return name_;
    }

    // From now on no decision passes this sandbox by, even if it cannot write to the mailbox.
    void listen() {
        is_unannounced_ = !sys::error_of([&] { announce(); }).empty();
        sys::guarded([&] { look(); });
    }

    void look() {
        last_look_ = Clock::now();
        bool has_new_request = false;
        std::map<unsigned long, mailbox::Decision> decisions;
        for (const auto& name : mailbox_.names(served_.session.id + ".", "")) {
            if (name.ends_with(".request"))
                has_new_request |= !name.starts_with(name_) && seen_.insert(name).second;
            if (!name.ends_with(".decision") || mailbox::number_in(name) <= served_.session.last_decision ||
                seen_.contains(name))
                continue;
            if (const auto decision = mailbox_.get<mailbox::Decision>(name)) {
                seen_.insert(name);
                decisions[mailbox::number_in(name)] = *decision;
            }
        }
        if (!decisions.empty()) carry_out(decisions);
        if (has_new_request && is_launch()) ring();
    }

    // The services get only the outcome of them all, so a host that was granted and denied is not open in
    // between.
    void carry_out(const std::map<unsigned long, mailbox::Decision>& decisions) {
        std::map<unsigned long, mailbox::Result> results;
        bool must_hold = false;
        for (const auto& [number, decision] : decisions) {
            if (decision.kind == Kind::stop && is_launch()) stop();
            const bool is_answer = decision.kind == Kind::allow || decision.kind == Kind::deny;
            const mailbox::Result& result = results[number] =
                is_answer ? grants_.apply(decision, number) : mailbox::Result{true};
            if (is_answer)
                audit::record(result.is_done && decision.kind == Kind::allow ? audit::Event::grant
                                                                             : audit::Event::request_denial,
                              decision.target.text, result.text);
            must_hold |= decision.kind == Kind::deny && decision.target.is_host && result.is_done;
        }
        const bool must_end = grants_.has_changed() && !adopt() && must_hold;
        if (must_end) signal_supervisor(SIGKILL);
        for (const auto& [number, decision] : decisions) {
            if (must_end) results[number].text += ", and the sandbox is ended, since it did not follow";
            requests_.answer(decision, results[number]);
            if (sys::contains(decision.awaited, name_))
                mailbox_.put(sys::cat(name_, ".", number, ".result"), sys::encode(results[number]));
        }
    }

    void hear_supervisor() {
        const auto message = sys::receive_message(supervisor_);
        if (!message)
            has_ended_ = true;
        else if (sys::decode<Notice>(message->bytes) == Notice::carried_out)
            --open_orders_;
        else
            supervisor_waits_ = true;
    }

    void tell(const Order& order, const std::vector<sys::Fd>& listeners = {}) {
        const sys::Fd file = sys::memory_file("order", sys::encode(order));
        std::vector fds{file.get()};
        sys::append(fds, sys::numbers_of(listeners));
        sys::send_if_open(supervisor_, true, fds);
        ++open_orders_;
    }

    void signal_supervisor(int signal) const {
        if (getppid() == supervisor_id_) kill(supervisor_id_, signal);
    }

    // An agent can stop its command, and with it the supervisor, while its other processes go on.
    bool adopt() {
        tell(grants_.order(), grants_.take_listeners());
        for (int round = 0; round < 25 && open_orders_ > 0 && !has_ended_;) {
            if (sys::wait_readable({supervisor_}, 200ms)) {
                hear_supervisor();
                continue;
            }
            signal_supervisor(SIGCONT);
            ++round;
        }
        return open_orders_ == 0 || has_ended_;
    }

    // A job has no terminal, so it wakes its launch, which finds the request.
    void ring() {
        // Orders that a stopped supervisor does not read would fill the socket.
        if (Clock::now() < last_ring_ + 1s || open_orders_ > 0) return;
        last_ring_ = Clock::now();
        const std::string& session = served_.session.id;
        if (is_launch())
            tell({Order::Kind::ring});
        else if (const auto launch =
                     mailbox_.get<mailbox::Presence>(sys::cat(session, ".", session, ".presence")))
            mailbox::ring({launch->doorbell}, 500ms);
    }

    // As `agent-sandbox stop` does on this host.
    void stop() {
        for (const int signal : {policy::stop_signal(), SIGCONT}) signal_supervisor(signal);
        timers_.emplace(Clock::now() + 5s, [this] { signal_supervisor(SIGKILL); });
    }

    void notify(const std::string& text) {
        audit::record(audit::Event::time_limit, "session_max_time", text);
        tell({Order::Kind::notify, text});
    }

    void set_time_limit() {
        const policy::Policy& policy = served_.session.policy;
        const std::chrono::seconds limit(static_cast<long>(policy.amount("session_max_time")));
        if (limit == 0s) return;
        const std::string rule =
            sys::cat(policy::reason_of("session_max_time", policy.value("session_max_time")), " is ",
                     policy.text("session_max_time"));
        const Clock::time_point end = Clock::now() + limit;
        const std::chrono::seconds notice = std::min<std::chrono::seconds>(limit / 2, 15min);
        timers_.emplace(end - notice, [=, this] {
            notify(sys::cat("this session ends in ",
                            slurm::format_time(static_cast<unsigned long>(notice.count())), ", since ",
                            rule));
        });
        timers_.emplace(end, [=, this] {
            notify("this session ends now, since " + rule);
            for (const int signal : {SIGTERM, SIGCONT}) signal_supervisor(signal);
        });
        timers_.emplace(end + 10s, [this] { stop(); });
    }

    const Served& served_;
    int supervisor_;
    pid_t supervisor_id_ = getppid();
    sys::Fd visits_, presence_;
    mailbox::Mailbox mailbox_;
    Grants grants_;
    Requests requests_;
    std::optional<mailbox::Doorbell> doorbell_;
    std::string name_;
    std::set<std::string> seen_;
    std::multimap<Clock::time_point, std::function<void()>> timers_;
    Clock::time_point last_look_, last_ring_;
    size_t open_orders_ = 0;
    bool has_ended_ = false, is_unannounced_ = false, supervisor_waits_ = false;
};

} // namespace

int serve_grants(const Served& served, int supervisor, int requests, sys::Fd visits) {
    Process(served, supervisor, requests, std::move(visits)).run();
    return 0;
}

} // namespace sandbox
