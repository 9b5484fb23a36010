#include "launcher/oversight/cluster.hpp"
#include "launcher/oversight/sessions.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"

#include <set>
#include <thread>

#include <unistd.h>

namespace oversight {
namespace {

constexpr std::chrono::milliseconds poll_interval{100};
constexpr int rounds = 50;

// Each gets time to report on its project, and to save its agent's login.
size_t end_sessions(const Selection& selection) {
    const std::vector<Running> sessions = find_sessions(selection);
    for (const auto& session : sessions)
        for (const int signal : {policy::stop_signal(), SIGCONT}) kill(session.process, signal);
    for (int round = 0; round < rounds && !find_sessions(selection).empty(); ++round)
        std::this_thread::sleep_for(poll_interval);
    for (const auto& session : find_sessions(selection)) kill(session.process, SIGKILL);
    return sessions.size();
}

// Returns how many have ended, and reports the others.
size_t end_sessions_elsewhere(const Selection& selection, bool& has_failed) {
    size_t count = 0;
    for (const auto& session : find_sessions_elsewhere(selection)) {
        const mailbox::Result result =
            own_mailbox().deliver({mailbox::Decision::Kind::stop}, {session}, {session}).at(0);
        count += result.is_done ? 1 : 0;
        has_failed |= !result.is_done;
        if (!result.is_done)
            sys::report(sys::cat("session ", session.info.session, " has not ended: ", result.text));
    }
    for (int round = 0;
         count > 0 && !has_failed && round < 2 * rounds && !find_sessions_elsewhere(selection).empty();
         ++round)
        std::this_thread::sleep_for(poll_interval);
    return count;
}

// A job can submit others until it is gone, so this goes on until there are none.
size_t cancel_jobs(const Selection& selection) {
    const slurm::Ask ask = find_slurm(std::chrono::seconds(60));
    std::map<unsigned long, unsigned long> cancelled;
    for (int round = 0, quiet = 0; quiet < 2; ++round) {
        if (round == rounds)
            sys::fail("jobs keep appearing; the admin can hold the user's with Slurm's own limits");
        std::set<std::string> ids;
        for (const auto& job : find_jobs(ask, selection)) {
            ids.insert(sys::cat(job.run.leader));
            // One that is completing may be on its way back into the queue, or may hang there for long.
            if (job.state == "CG") continue;
            cancelled.emplace(job.run.id, job.run.tasks);
            quiet = -1;
        }
        ++quiet;
        sys::Strings words{"scancel", "--quiet"};
        words.insert(words.end(), ids.begin(), ids.end());
        if (!ids.empty()) ask(words, {});
        if (!cancelled.empty()) std::this_thread::sleep_for(5 * poll_interval);
    }
    size_t count = 0;
    for (const auto& [id, tasks] : cancelled) count += tasks;
    return count;
}

} // namespace

int stop(const Selection& selection) {
    const size_t here = end_sessions(selection);
    // The jobs come before the other hosts, since the home directory may not answer.
    size_t jobs = 0;
    std::string failure = sys::error_of([&] { jobs = cancel_jobs(selection); });
    bool has_failed = false;
    const size_t elsewhere = end_sessions_elsewhere(selection, has_failed);
    if (elsewhere > 0) failure = sys::error_of([&] { jobs += cancel_jobs(selection); });
    if (!failure.empty()) sys::fail(failure);
    sys::write_all(STDOUT_FILENO,
                   selection.json
                       ? sys::cat(R"({"sessions": )", here + elsewhere, R"(, "jobs": )", jobs, "}\n")
                       : sys::cat("Ended ", sys::counted(here, "session"), " on this host",
                                  elsewhere == 0 ? "" : sys::cat(" and ", elsewhere, " on others"),
                                  ", and cancelled ", sys::counted(jobs, "job"), ".\n"));
    if (has_failed) return sys::failure_status;
    return here + elsewhere + jobs > 0 ? 0 : 1;
}

} // namespace oversight
