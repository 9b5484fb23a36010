// How the bridge learns of requests, and of jobs that have ended.
#include "channel/bridge/bridge.hpp"

namespace channel {
namespace {

using namespace std::chrono_literals;
constexpr size_t max_sessions = 200, max_news_size = 8U << 10, max_notes = 10;

} // namespace

void Bridge::look() {
    Reply found;
    if (!sys::error_of([&] { found = local_.call_now({Call::Kind::look}); }).empty()) return;
    if (!found.text.empty() && !sys::contains(state_.sessions, found.text)) {
        state_.sessions.push_back(found.text);
        if (state_.sessions.size() > max_sessions) state_.sessions.erase(state_.sessions.begin());
        if (state_.first_session.empty() && agent_ && !agent_->is_dismissed)
            state_.first_session = found.text;
        save();
    }
    if (found.is_stopped && !std::exchange(is_ending_, true)) {
        say("The session was stopped on the cluster, or its time is up, so this channel ends too.");
        gateway::start(finish(0));
    }
    std::erase_if(asked_, [&](const auto& it) {
        const bool is_gone =
            std::ranges::find(found.requests, it.first, &Request::id) == found.requests.end();
        if (is_gone) state_.outbox.withdraw(it.second.token);
        return is_gone;
    });
    for (const auto& request : found.requests) {
        if (!sys::contains(state_.sessions, request.session) || asked_.contains(request.id)) continue;
        const Asked& asked = asked_[request.id] = {sys::random_token(), state_.user};
        // Buttons must stand below all of a request, or the agent could choose what stands above them.
        if (request.text.size() <= Outbox::page_size)
            state_.outbox.say(asked.user, "A request waits for your answer:", request.text, asked.token);
        else if (state_.outbox.notes.size() < max_notes)
            say("A request is too long to show here. `agent-sandbox requests` on the cluster lists it.");
        flush();
    }
}

Task<> Bridge::watch_requests() {
    while (!is_ending_) {
        look();
        co_await gateway::pause(1s);
    }
}

Task<std::vector<Job>> Bridge::own_jobs() {
    const sys::Strings none;
    Reply reply = co_await commands_.call(Call::Kind::jobs, none);
    std::erase_if(reply.jobs, [&](const Job& it) { return !sys::contains(state_.sessions, it.session); });
    co_return reply.jobs;
}

Task<std::string> Bridge::describe_ends(std::vector<Job> jobs) {
    std::string lines;
    for (const auto& job : jobs) {
        if (is_ending_ || lines.size() > max_news_size)
            co_return sys::cat(lines, "In all, ", jobs.size(), " jobs have ended; sacct lists them.\n");
        Reply outcome;
        try {
            const sys::Strings id(1, job.id);
            if (job.is_array || job.session.empty())
                outcome = co_await commands_.call(Call::Kind::outcome, id);
        } catch (const sys::Error& error) {
            sys::report(sys::cat("accounting does not answer: ", error.what()));
        }
        const std::string name = job.name.empty() ? "" : "; its name is " + job.name.substr(0, 60);
        lines += sys::printable(sys::cat(
                     "Job ", job.id, " has ended: ", outcome.text.empty() ? job.state : outcome.text, name)) +
                 "\n";
    }
    co_return lines;
}

// The controller forgets a job, and each task of an array, a few minutes after its end. Accounting has those.
Task<> Bridge::look_at_jobs() {
    std::vector<Job> jobs = co_await own_jobs();
    std::map<std::string, bool> known;
    for (const auto& job : jobs) known[job.id] = job.has_ended;
    for (const auto& [id, is_reported] : state_.jobs)
        if (!is_reported && !known.contains(id)) jobs.push_back({id, "", "", "Slurm no longer knows how"});
    std::erase_if(jobs, [&](const Job& it) {
        return !it.has_ended || (state_.jobs.contains(it.id) && state_.jobs.at(it.id));
    });
    const std::string lines = co_await describe_ends(jobs);
    if (is_ending_ || (known == state_.jobs && lines.empty())) co_return;
    state_.jobs = known;
    if (!lines.empty()) say(jobs.size() == 1 ? "A job has ended:" : "Jobs have ended:", lines);
    if (state_.news.size() <= max_news_size) state_.news += lines;
    if (state_.news.size() > max_news_size && !state_.news.ends_with("them.\n"))
        state_.news += "More may have ended; sacct lists them.\n";
    if (save()) advance();
}

// The longer nothing has happened, the less often the controller is asked, but never so seldom that it could
// forget a job unseen.
Task<> Bridge::watch_jobs() {
    for (auto last = Clock::now() - 1h; !is_ending_;) {
        co_await gateway::pause(1s);
        if (Clock::now() < last + std::clamp<Clock::duration>((Clock::now() - last_turn_) / 4, 5s, 60s))
            continue;
        try {
            co_await look_at_jobs();
            last = Clock::now();
        } catch (const std::exception& error) {
            sys::report(sys::cat("cannot look at the jobs: ", error.what()));
            last = Clock::now() + 60s;
        }
    }
}

} // namespace channel
