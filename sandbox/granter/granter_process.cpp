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
                    {[this] { look(); }, [this] { return announce(); }, [this] { ring(); }}) {}

    void run() {
        // A job is reached only if it has asked, or has a host that can be taken back.
        if (is_launch() || mailbox::has_live_hosts(served_.session))
            sys::error_of([&] {
                announce();
                if (is_launch())
                    visits_ = listen_for_entries(mailbox_, served_.session.id);
                else
                    look();
            });
        if (is_launch()) set_time_limit();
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
        std::optional<Clock::time_point> next = requests_.expire(Clock::now());
        if (!timers_.empty())
            next = std::min(next.value_or(Clock::time_point::max()), timers_.begin()->first);
        // A firewall may keep the user's host from the doorbell.
        if (requests_.are_waiting()) {
            if (Clock::now() >= last_look_ + 1s) look();
            next = std::min(next.value_or(Clock::time_point::max()), last_look_ + 1s);
        }
        std::vector<sys::Watch> watches{
            {supervisor_, [this] { has_ended_ = !sys::receive_message(supervisor_); }},
            {visits_.get(), [this] { admit_visitor(served_, sys::accept_from(visits_.get())); }}};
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

    void look() {
        last_look_ = Clock::now();
        bool has_new_request = false;
        for (const auto& name : mailbox_.names(served_.session.id + ".", "")) {
            if (name.ends_with(".request"))
                has_new_request |= !name.starts_with(name_) && seen_.insert(name).second;
            if (!name.ends_with(".decision") || mailbox::number_in(name) <= served_.session.last_decision ||
                seen_.contains(name))
                continue;
            const auto decision = mailbox_.get<mailbox::Decision>(name);
            if (!decision) continue;
            seen_.insert(name);
            carry_out(*decision, mailbox::number_in(name));
        }
        if (has_new_request && is_launch()) ring();
    }

    void carry_out(const mailbox::Decision& decision, unsigned long number) {
        mailbox::Result result{true};
        if (decision.kind == Kind::stop && is_launch()) stop();
        if (decision.kind == Kind::allow || decision.kind == Kind::deny) {
            result = grants_.apply(decision, number);
            if (result.is_done) adopt();
            audit::record(result.is_done && decision.kind == Kind::allow ? audit::Event::grant
                                                                         : audit::Event::request_denial,
                          decision.target.text, result.text);
            requests_.answer(decision, result);
        }
        if (sys::contains(decision.awaited, name_))
            mailbox_.put(sys::cat(name_, ".", number, ".result"), sys::encode(result));
    }

    void tell(const Order& order) const {
        sys::send_if_open(supervisor_, true, {sys::memory_file("order", sys::encode(order)).get()});
    }

    void signal_supervisor(int signal) const {
        if (getppid() == supervisor_id_) kill(supervisor_id_, signal);
    }

    // An agent can stop its command, and with it the supervisor, while its other processes go on.
    void adopt() {
        while (!has_ended_ && sys::wait_readable({supervisor_}, 0ms))
            has_ended_ = !sys::receive_message(supervisor_);
        tell(grants_.order());
        for (int round = 0; round < 25 && !sys::wait_readable({supervisor_}, 200ms); ++round)
            signal_supervisor(SIGCONT);
    }

    // A job has no terminal, so it wakes its launch, which finds the request.
    void ring() {
        if (Clock::now() < last_ring_ + 1s) return;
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

    void notify(const std::string& text) const {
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
    bool has_ended_ = false;
};

} // namespace

int serve_grants(const Served& served, int supervisor, int requests, sys::Fd visits) {
    Process(served, supervisor, requests, std::move(visits)).run();
    return 0;
}

} // namespace sandbox
