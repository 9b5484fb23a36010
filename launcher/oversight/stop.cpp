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
    const size_t sessions = end_sessions(selection);
    const size_t jobs = cancel_jobs(selection);
    sys::write_all(STDOUT_FILENO,
                   selection.json
                       ? sys::cat(R"({"sessions": )", sessions, R"(, "jobs": )", jobs, "}\n")
                       : sys::cat("Ended ", sys::counted(sessions, "session"),
                                  " on this host, and cancelled ", sys::counted(jobs, "job"), ".\n"));
    return sessions + jobs > 0 ? 0 : 1;
}

} // namespace oversight
