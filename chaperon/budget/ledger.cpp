#include "chaperon/budget/ledger.hpp"

#include "sys/record.hpp"

#include <set>

namespace chaperon {
namespace {

using State = slurm::Run::State;
constexpr std::string_view header = "agent-sandbox ledger ", version = "1\n";
constexpr unsigned long window = 24UL * 3600;
// For a submission to reach the queue, and for accounting to catch up.
constexpr unsigned long grace = 600;

std::string key_of(const slurm::Run& run) { return sys::cat(run.id, "/", run.start); }

// The queue does not show how a waiting job's CPUs will be rounded up, nor GPUs at every site.
Grant grant_for(const slurm::Run& run, const Grant& reserved) {
    const bool waits = run.state == State::pending;
    const unsigned long fallback = reserved.seconds == 0 ? window : reserved.seconds;
    return {run.tasks, waits ? std::max(run.cpus, reserved.cpus) : run.cpus,
            waits || run.gpus == 0 ? std::max(run.gpus, reserved.gpus) : run.gpus,
            run.limit == 0 ? fallback : run.limit};
}

// Returns whether a run has ended unseen.
bool update(Ledger::Entry& entry, const std::vector<slurm::Run>& seen, unsigned long now) {
    std::erase_if(entry.runs, [](const auto& it) { return it.second.state == State::pending; });
    std::set<std::string> keys;
    for (const auto& run : seen) keys.insert(key_of(run));
    bool unseen = false;
    for (auto& [key, run] : entry.runs) {
        if (run.state != State::running || keys.contains(key)) continue;
        run.state = State::ended;
        run.end = run.limit == 0 ? now : std::min(now, run.start + run.limit); // at the latest
        unseen = true;
    }
    for (const auto& run : seen) entry.runs[key_of(run)] = run;
    return unseen;
}

} // namespace

void Usage::add(const Grant& grant, bool counts_as_jobs) {
    const double hours = static_cast<double>(grant.tasks) * static_cast<double>(grant.seconds) / 3600;
    if (counts_as_jobs) jobs += static_cast<double>(grant.tasks);
    cpu_hours += hours * static_cast<double>(grant.cpus);
    gpu_hours += hours * static_cast<double>(grant.gpus);
}

unsigned long Ledger::Entry::unknown_tasks() const {
    std::map<unsigned long, unsigned long> tasks;
    for (const auto& [key, run] : runs) tasks[run.id] = std::max(tasks[run.id], run.tasks);
    unsigned long unknown = grant.tasks;
    for (const auto& [id, count] : tasks) unknown -= std::min(unknown, count);
    return unknown;
}

std::optional<unsigned long> Ledger::observe(const std::vector<slurm::JobRow>& queue, unsigned long now) {
    std::erase_if(entries, [&](const auto& it) {
        const auto is_ending = [&](const slurm::JobRow& job) {
            return job.run.id == it.second.requeued && job.state == "CG";
        };
        return it.second.requeued != 0 && std::ranges::none_of(queue, is_ending);
    });
    std::map<std::string, std::vector<slurm::Run>> seen;
    for (const auto& job : queue) {
        // One that was submitted before there was a budget has no reservation.
        const std::string name = job.tag.reservation.empty() ? sys::cat(job.run.leader) : job.tag.reservation;
        entries.try_emplace(name, Entry{now, {}});
        seen[name].push_back(job.run);
    }
    std::optional<unsigned long> since;
    for (auto& [name, entry] : entries) {
        const bool may_arrive = entry.lost == 0 && entry.runs.empty() && now < entry.reserved + grace;
        const bool ended_unseen = update(entry, seen[name], now);
        if (entry.unknown_tasks() == 0) entry.lost = 0;
        if (entry.unknown_tasks() > 0 && entry.lost == 0 && !may_arrive) entry.lost = now;
        if (ended_unseen || (entry.unknown_tasks() > 0 &&
                             (may_arrive ? now > entry.reserved + 10 : now < entry.lost + grace)))
            since = std::min(since.value_or(now), entry.reserved);
    }
    std::erase_if(entries, [&](const auto& it) {
        const auto matters = [&](const auto& run) {
            return run.second.state != State::ended || run.second.end + window > now;
        };
        return std::max(it.second.reserved, it.second.lost) + window < now &&
               std::ranges::none_of(it.second.runs, matters);
    });
    return since;
}

void Ledger::settle(const std::vector<slurm::JobRow>& accounted) {
    std::set<Entry*> known;
    std::map<unsigned long, Entry*> owners;
    for (auto& [name, entry] : entries)
        for (const auto& [key, run] : entry.runs) owners[run.id] = &entry;
    for (const auto& [run, tag, user, state, name, directory] : accounted) {
        Entry* entry = entries.contains(tag.reservation) ? &entries.at(tag.reservation) : owners[run.id];
        if (entry == nullptr) continue;
        if (const auto old = entry->runs.find(key_of(run));
            old == entry->runs.end() || old->second.state == State::ended)
            entry->runs[key_of(run)] = run;
        known.insert(entry);
    }
    // If accounting knows a submission but not all its tasks, the others were cancelled before they had a
    // record.
    for (Entry* entry : known) entry->grant.tasks -= entry->unknown_tasks();
}

Usage Ledger::usage(unsigned long now) const {
    Usage usage;
    for (const auto& [name, entry] : entries) {
        // A task that has vanished is taken to have used all its time.
        Grant unknown = entry.grant;
        unknown.tasks = entry.unknown_tasks();
        if (entry.lost == 0 || entry.lost + window > now) usage.add(unknown, entry.lost == 0);
        for (const auto& [key, run] : entry.runs) {
            Grant grant = grant_for(run, entry.grant);
            const unsigned long end =
                run.state == State::ended ? run.end : std::max(now, run.start + grant.seconds);
            if (run.state != State::pending)
                grant.seconds = end - std::min(end, std::max(run.start, now - window));
            usage.add(grant, run.state != State::ended);
        }
    }
    return usage;
}

std::vector<std::pair<slurm::Run, Grant>> Ledger::grants_of(unsigned long job) const {
    std::map<unsigned long, std::pair<slurm::Run, Grant>> latest;
    for (const auto& [name, entry] : entries)
        for (const auto& [key, run] : entry.runs)
            if ((run.id == job || run.leader == job) &&
                (!latest.contains(run.id) || run.state != State::ended))
                latest[run.id] = {run, grant_for({run.id, run.leader, run.tasks, State::pending, run.cpus,
                                                  run.gpus, 0, 0, run.limit},
                                                 entry.grant)};
    std::vector<std::pair<slurm::Run, Grant>> grants;
    grants.reserve(latest.size());
    for (const auto& [id, both] : latest) grants.push_back(both);
    return grants;
}

std::string write_ledger(const Ledger& ledger) { return sys::cat(header, version, sys::encode(ledger)); }

Ledger read_ledger(std::string_view text) {
    if (!text.starts_with(header)) sys::fail("it is not a ledger");
    text.remove_prefix(header.size());
    if (!text.starts_with(version)) sys::fail("it comes from a newer agent-sandbox");
    return sys::decode<Ledger>(text.substr(version.size()));
}

} // namespace chaperon
