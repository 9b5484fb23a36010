#include "chaperon/budget/ledger.hpp"
#include "launcher/oversight/cluster.hpp"
#include "launcher/oversight/trail.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"

#include <set>

#include <unistd.h>

namespace oversight {
namespace {

using slurm::Run;

std::string hours(double amount) {
    const std::string text = std::to_string(amount + 0.005);
    return text.substr(0, text.find('.') + 3);
}

void report_jobs(const std::string& session, unsigned long start) {
    const slurm::Ask ask = find_slurm(std::chrono::seconds(3));
    const std::string user = sys::cat(getuid());
    std::vector<slurm::JobRow> rows = slurm::queued_jobs(ask, user);
    const std::string failure =
        sys::error_of([&] { sys::append(rows, slurm::accounted_jobs(ask, user, start)); });
    const char* caveat = failure.empty() ? "" : " (of those that the controller still knows)";
    const auto now = sys::seconds_now();
    std::set<std::pair<unsigned long, unsigned long>> counted;
    std::map<unsigned long, unsigned long> tasks;
    chaperon::Usage usage;
    for (const auto& [run, tag, owner, state, name, directory] : rows) {
        if (tag.session != session || !counted.emplace(run.id, run.start).second) continue;
        tasks.emplace(run.id, run.tasks);
        const unsigned long end = run.state == Run::State::running ? std::max(now, run.start) : run.end;
        usage.add({run.tasks, run.cpus, run.gpus, end - run.start}, run.state != Run::State::ended);
    }
    unsigned long submitted = 0;
    for (const auto& [id, count] : tasks) submitted += count;
    if (submitted == 0) return;
    sys::report(sys::cat(sys::counted(submitted, "job"), " submitted", caveat, ", which used ",
                         hours(usage.cpu_hours), " CPU hours and ", hours(usage.gpu_hours),
                         " GPU hours so far"));
    if (usage.jobs > 0)
        sys::report(sys::cat(static_cast<unsigned long>(usage.jobs),
                             " still queued or running; to cancel: agent-sandbox stop ", session));
}

} // namespace

int print_summary(const std::string& session, unsigned long start) {
    constexpr size_t most_hosts = 5;
    sys::Strings hosts;
    bool used_slurm = false;
    for (const auto& record : Trail(session).read()) {
        used_slurm = used_slurm || record.event == "slurm_change";
        if (record.event == "network_denial" && hosts.size() <= most_hosts &&
            !sys::contains(hosts, record.subject))
            hosts.push_back(record.subject);
    }
    if (used_slurm)
        sys::guarded([&] {
            sys::with_context("cannot count the session's jobs", [&] { report_jobs(session, start); });
        });
    if (hosts.size() > most_hosts) hosts.back() = "and more";
    if (!hosts.empty())
        sys::report(
            sys::cat("denied: ", sys::join(hosts, ", "), "; see: agent-sandbox log --denied ", session));
    return 0;
}

} // namespace oversight
