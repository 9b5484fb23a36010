#include "chaperon/budget/budget.hpp"

#include "audit/log.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/scope/scope.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <cmath>

#include <fcntl.h>
#include <unistd.h>

namespace chaperon {
namespace {

// If a submission fails within this time, no costly job can have run and been forgotten, so its reservation
// is dropped.
constexpr unsigned long quick_seconds = 10;
// What scontrol update can change without changing what a job holds.
constexpr const char* free_keys =
    "JobId JobName Name Comment Account ArrayTaskThrottle Deadline Dependency EligibleTime Extra MailType "
    "MailUser "
    "Nice Priority QOS Requeue ResetAccrueTime StartTime TimeLimit TimeMin WCKey";

// Byte 0 of the lock file is for the ledger. Each reservation has another, which its request holds while it
// lasts.
struct flock byte_of(const std::string& reservation) {
    struct flock range{};
    range.l_type = F_WRLCK;
    range.l_start =
        reservation.empty() ? 0 : static_cast<off_t>(1 + std::hash<std::string>()(reservation) % INT32_MAX);
    range.l_len = 1;
    return range;
}

std::string figure(double amount) {
    std::string text = std::to_string(std::round(std::max(amount, 0.0) * 100) / 100);
    text.erase(text.find_last_not_of('0') + 1);
    return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

std::vector<std::pair<slurm::Run, Grant>> grants_in(const Ledger& ledger, const std::string& list) {
    std::vector<std::pair<slurm::Run, Grant>> grants;
    for (const auto& reference : split_references(list)) {
        const auto job = job_of(reference);
        if (!job || is_dummy_id(*job)) continue;
        auto found = ledger.grants_of(*job);
        if (found.empty())
            deny_budget("job ", reference, " is not this project's, so its budget cannot pay for that");
        // One task of an array is charged, as the most costly of them.
        if (const size_t mark = reference.find('_');
            mark != std::string::npos && sys::to_number(reference.substr(mark + 1))) {
            found = {std::ranges::max(found, {}, [](const auto& it) {
                using enum slurm::Run::State;
                return std::tuple(it.first.state == ended, it.first.state == running,
                                  it.second.seconds * it.second.cpus);
            })};
            found[0].second.tasks = 1;
        }
        sys::append(grants, found);
    }
    return grants;
}

// The new time limit, or (with true) what is added to the old. A decrease adds nothing.
std::pair<unsigned long, bool> time_change(const std::string& change) {
    if (change.starts_with('-') && change != "-1") return {0, true};
    return {seconds_in(change.substr(change.starts_with('+') ? 1 : 0)), change.starts_with('+')};
}

std::optional<std::pair<unsigned long, bool>> check_update(const policy::Policy& policy,
                                                           const sys::Strings& words) {
    std::optional<std::pair<unsigned long, bool>> time;
    const bool limits_time = counts_hours(policy) || policy.amount("slurm_max_time") > 0;
    for (const auto& word : words) {
        const std::string key = word.substr(0, word.find_first_of("+-="));
        const std::string value = sys::after(word, '=');
        if (key == "Account") check_listed(policy, "slurm_accounts", value);
        if (key == "Partition") check_listed(policy, "slurm_partitions", value);
        if (key == "ReservationName" && !policy.list("slurm_partitions").empty())
            deny_budget("a reservation can change the partition; submit the job anew");
        if (counts_hours(policy) ? !sys::is_one_of(key, free_keys)
                                 : limits_time && (key == "EndTime" || key == "Partition"))
            deny_budget("scontrol update ", key,
                        " could change what the job takes from the budget; cancel it, and submit it anew");
        if (key != "TimeLimit" || !limits_time) continue;
        if (time) deny_budget("TimeLimit is given twice");
        time = time_change(sys::replace_all(word.substr(key.size()), "=", ""));
    }
    return time;
}

} // namespace

bool needs_ledger(const policy::Policy& policy) {
    return policy.amount("slurm_max_jobs") > 0 || counts_hours(policy);
}

bool has_budget(const policy::Policy& policy) {
    return needs_ledger(policy) || policy.amount("slurm_max_time") > 0 ||
           !policy.list("slurm_partitions").empty() || !policy.list("slurm_accounts").empty();
}

// An OFD lock works over NFS, ends when its holder dies, and makes the client drop its cache.
OpenLedger::OpenLedger(const Caller& caller) : caller_(caller), name_(caller.context.project_hash) {
    const std::string directory = caller.context.session.state_directory + "/ledgers";
    const std::string path = sys::under(directory, name_);
    sys::make_directories(directory, 0700);
    lock_ = sys::open_file(path + ".lock", O_RDWR | O_CREAT, 0600);
    struct flock first = byte_of("");
    sys::check(TEMP_FAILURE_RETRY(fcntl(lock_.get(), F_OFD_SETLKW, &first)),
               "cannot lock the budget's ledger ", path);
    // Opening it has an NFS client drop the names that it remembers.
    directory_ = sys::open_file(directory, O_RDONLY | O_DIRECTORY);
    try {
        ledger = read_ledger(sys::read_file(path));
    } catch (const sys::Error& error) {
        if (error.code() != ENOENT)
            sys::fail("cannot read the budget's ledger ", path, ": ", error.what(),
                      "; the user can remove it, outside");
    }
    refresh();
}

void OpenLedger::refresh() {
    const slurm::Ask ask = asker_for(caller_);
    const std::string user = sys::cat(caller_.context.account.uid);
    std::vector<slurm::JobRow> queue = slurm::queued_jobs(ask, user);
    std::erase_if(queue, [&](const slurm::JobRow& job) { return job.tag.project != name_; });
    now = sys::seconds_now();
    // The agent can stop a client before it has submitted, and let it go on much later.
    for (auto& [name, entry] : ledger.entries)
        if (struct flock range = byte_of(name);
            entry.runs.empty() && fcntl(lock_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK)
            entry.reserved = now;
    try {
        if (const auto since = ledger.observe(queue, now);
            since && counts_hours(caller_.context.session.policy))
            ledger.settle(slurm::accounted_jobs(ask, user, *since));
    } catch (const SlurmError& error) {
        audit::log(audit::Level::debug, error.what()); // without accounting, the reservations stand
    }
    save();
}

void OpenLedger::admit(const Usage& more) const {
    const policy::Policy& policy = caller_.context.session.policy;
    const Usage used = ledger.usage(now);
    const auto check = [&](policy::Key key, double Usage::* part, const char* unit, const char* state) {
        const double most = policy.amount(key);
        if (most > 0 && more.*part > 0 && used.*part + more.*part > most + 1e-9)
            deny_budget(policy::reason_of(key, policy.value(key)), " allows this project ", figure(most),
                        unit, ": ", figure(used.*part), state, figure(most - used.*part),
                        " left, and this needs ", figure(more.*part));
    };
    check("slurm_max_jobs", &Usage::jobs, " jobs at a time", " queued or running, ");
    check("slurm_max_cpu_hours", &Usage::cpu_hours, " CPU hours in 24 hours", " used or reserved, ");
    check("slurm_max_gpu_hours", &Usage::gpu_hours, " GPU hours in 24 hours", " used or reserved, ");
}

sys::Fd OpenLedger::reserve(const std::string& name, const Grant& grant) {
    ledger.entries[name] = {now, grant};
    sys::Fd claim = sys::open_file(sys::fd_path(lock_.get()), O_RDWR);
    struct flock range = byte_of(name);
    sys::check(fcntl(claim.get(), F_OFD_SETLK, &range), "cannot lock a reservation");
    return claim;
}

void OpenLedger::save() const { sys::replace_file(directory_.get(), name_, write_ledger(ledger)); }

int submit_within_budget(const Caller& caller, const Client& real,
                         const std::vector<ComponentRequest>& requests, const std::function<int()>& submit) {
    const std::vector<Grant> grants = estimate(caller, real, requests);
    if (!needs_ledger(caller.context.session.policy)) return submit();
    std::vector<sys::Fd> claims;
    {
        OpenLedger open(caller);
        Usage more;
        for (const auto& grant : grants) more.add(grant, true);
        open.admit(more);
        for (size_t i = 0; i < grants.size(); ++i)
            claims.push_back(open.reserve(requests[i].reservation, grants[i]));
        open.save();
    }
    const auto began = std::chrono::steady_clock::now();
    const int status = submit();
    const bool was_quick = std::chrono::steady_clock::now() - began < std::chrono::seconds(quick_seconds);
    claims.clear();
    try {
        OpenLedger open(caller);
        for (const auto& request : requests) {
            const auto entry = open.ledger.entries.find(request.reservation);
            if (entry == open.ledger.entries.end() || !entry->second.runs.empty()) continue;
            entry->second.lost = open.now;
            if (was_quick && status != 0) open.ledger.entries.erase(entry); // Slurm refused it
        }
        open.save();
    } catch (const std::exception& error) {
        audit::log(audit::Level::warn,
                   error.what()); // the job is Slurm's by now, and the next request looks again
    }
    return status;
}

void change_within_budget(const Caller& caller, const std::string& verb, const sys::Strings& words,
                          const std::function<void()>& act) {
    const policy::Policy& policy = caller.context.session.policy;
    const auto time = verb == "update" && has_budget(policy) ? check_update(policy, words) : std::nullopt;
    if (!time && !(verb.starts_with("requeue") && needs_ledger(policy))) {
        act();
        return;
    }
    OpenLedger open(caller);
    Usage more;
    std::map<std::string, Ledger::Entry> next_runs;
    for (auto [run, grant] :
         grants_in(open.ledger, time ? sys::after(words[0], '=') : sys::join(words, ","))) {
        if (time) {
            const unsigned long seconds = time->first + (time->second ? run.limit : 0);
            check_time(policy, time->second && run.limit == 0 ? 0 : seconds);
            grant.seconds = seconds - std::min(seconds, grant.seconds);
        }
        if (run.state != (time ? slurm::Run::State::ended : slurm::Run::State::pending))
            more.add(grant, run.state == slurm::Run::State::ended);
        // Until it has stopped, the queue shows a requeued job like one that has ended.
        if (!time && run.state == slurm::Run::State::running)
            next_runs[sys::random_token()] = {open.now, grant, {}, 0, run.id};
    }
    open.admit(more);
    open.ledger.entries.merge(next_runs);
    act();
    open.refresh();
}

} // namespace chaperon
