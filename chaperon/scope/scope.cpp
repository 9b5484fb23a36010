#include "chaperon/scope/scope.hpp"

#include "chaperon/failure.hpp"

#include <set>

namespace chaperon {
namespace {

constexpr size_t max_dummies = 60'000;

std::string no_jobs() { return sys::cat(last_id, ",", last_id - 1); } // squeue complains about a single one

size_t digits_of(std::string_view text) { return sys::leading_digits(text).size(); }

unsigned long number_in(const std::string& cell) {
    const std::string_view text = sys::trim(cell);
    const auto number = sys::to_number(sys::leading_digits(text));
    if (!number) sys::fail("cannot tell which jobs are in scope: Slurm gave \"", text, "\" for a job id");
    return *number;
}

// squeue folds a pending task that has an id of its own, as after an update, into its array's row.
void add_folded_tasks(const Caller& caller, const std::map<unsigned long, KnownJob>& arrays,
                      std::vector<KnownJob>& jobs) {
    if (arrays.empty()) return;
    std::set<unsigned long> listed;
    for (const auto& job : jobs) listed.insert(job.id);
    const std::string mark = slurm::fresh_mark();
    Client client(caller, "squeue",
                  {"--noheader", "--all", "--local", "--me", "--array", "--states=PENDING",
                   sys::cat("--format=%A", mark, "%F", mark, "%K", mark)});
    for (const auto& row : slurm::rows_of(client.query(), mark, 3)) {
        const auto array = arrays.find(number_in(row[1]));
        if (array == arrays.end() || !listed.insert(number_in(row[0])).second) continue;
        KnownJob& task = jobs.emplace_back(array->second);
        std::tie(task.id, task.array_index) = std::pair(number_in(row[0]), row[2]);
    }
}

} // namespace

bool covers(const Context& context, const KnownJob& job) {
    const std::string& scope = context.session.policy.text("slurm_scope");
    if (scope == "user" || scope == "none" || context.job == std::to_string(job.id)) return true;
    return job.tag && job.tag->project == context.project_hash &&
           (scope == "project" || job.tag->session == context.session.id);
}

std::optional<unsigned long> job_of(std::string_view reference) {
    const size_t digits = digits_of(reference);
    const auto id = sys::to_number(reference.substr(0, digits));
    std::string_view rest = reference.substr(digits);
    const auto skip = [&](std::string_view allowed) {
        rest.remove_prefix(std::min(rest.find_first_not_of(allowed, 1), rest.size()));
    };
    if (rest.starts_with("_[") && sys::includes(rest, ']')) {
        rest.remove_prefix(1);
        skip("0123456789,-:%");
        if (rest.starts_with(']')) rest.remove_prefix(1);
    } else if (rest.starts_with('_') || rest.starts_with('+')) {
        skip("0123456789*");
    }
    if (rest.starts_with('.')) skip("0123456789+abcdefghijklmnopqrstuvwxyzTBD");
    return rest.empty() && id && *id > 0 && *id <= UINT32_MAX ? id : std::nullopt;
}

bool is_dummy_id(unsigned long id) { return id >= last_id - max_dummies && id <= last_id; }

sys::Strings split_references(std::string_view list) {
    sys::Strings references{""};
    bool bracketed = false;
    for (const char c : list) {
        bracketed = c == '[' || (bracketed && c != ']');
        if ((c == ',' || c == ' ') && !bracketed)
            references.emplace_back();
        else
            references.back() += c;
    }
    std::erase(references, "");
    return references;
}

Scope::Scope(const Context& context, const std::vector<KnownJob>& jobs) {
    for (const auto& job : jobs) {
        if (!covers(context, job)) continue;
        jobs_[job.id] = job;
        leaders_.emplace(job.leader, job.id);
    }
}

Scope Scope::of_queue(const Caller& caller) {
    std::vector<KnownJob> jobs;
    std::map<unsigned long, KnownJob> arrays; // those in scope that have a row for several tasks
    for (const auto& row :
         slurm::queue_rows(asker_for(caller, false), sys::cat(caller.context.account.uid),
                           "JobID JobArrayID Comment Name ArrayTaskID StateCompact ClusterFeature")) {
        const KnownJob job{number_in(row[0]),
                           number_in(row[1]),
                           slurm::tag_of_job(row[2], row[6]),
                           row[3],
                           row[4],
                           slurm::is_final_state(row[5])};
        if (!job.finished && sys::includes(row[1], '[') && covers(caller.context, job))
            arrays[job.leader] = job;
        jobs.push_back(job);
    }
    add_folded_tasks(caller, arrays, jobs);
    return {caller.context, jobs};
}

int Scope::with_queue(const Caller& caller, const std::function<int(Scope&)>& body) {
    Scope scope(caller.context, {});
    try {
        scope = of_queue(caller);
    } catch (const SlurmError&) {
        scope.lacks_queue_ = true;
        if (const int status = body(scope)) return status;
        throw;
    }
    return body(scope);
}

std::optional<Scope> Scope::of_known(const Caller& caller, const std::string& list) {
    std::vector<KnownJob> jobs;
    for (const auto& reference : split_references(list)) {
        const auto job = caller.context.known_jobs.recall(job_of(reference).value_or(0));
        if (!job || sys::includes(reference, '+')) return std::nullopt;
        jobs.push_back(*job);
    }
    return jobs.empty() ? std::nullopt : std::optional(Scope(caller.context, jobs));
}

int Scope::with_jobs(const Caller& caller, const std::string& list, const std::function<int(Scope&)>& body) {
    if (auto known = of_known(caller, list)) return body(*known);
    return with_queue(caller, [&](Scope& scope) {
        scope.remember(caller, list);
        return body(scope);
    });
}

void Scope::remember(const Caller& caller, const std::string& list) const {
    for (const auto& reference : split_references(list))
        if (const KnownJob* job = find(job_of(reference))) caller.context.known_jobs.remember(*job);
}

Scope Scope::of_accounting(const Caller& caller, const Options& options,
                           const std::optional<std::string>& list) {
    const std::string mark = slurm::fresh_mark();
    Client client(caller, "sacct");
    client.set(options.variables());
    client.add(options.words());
    client.add(slurm::sacct_row_options(mark, sys::cat(caller.context.account.uid),
                                        "JobIDRaw,JobID,SubmitLine,JobName"));
    if (list) client.add({"--jobs=" + *list});
    std::vector<KnownJob> jobs;
    for (const auto& row : slurm::rows_of(client.query(), mark, 4)) {
        const size_t index = row[1].find('_');
        jobs.push_back({number_in(row[0]), number_in(row[1]), slurm::tag_in_submit_line(row[2]), row[3],
                        index == std::string::npos ? "N/A" : row[1].substr(index + 1)});
    }
    return {caller.context, jobs};
}

const KnownJob* Scope::find(std::optional<unsigned long> id) const {
    if (!id) return nullptr;
    if (jobs_.contains(*id)) return &jobs_.at(*id);
    return leaders_.contains(*id) ? &jobs_.at(leaders_.at(*id)) : nullptr;
}

sys::Strings Scope::unfinished() const {
    std::set<std::string> ids;
    // An array's id stands for all its tasks.
    for (const auto& [id, job] : jobs_)
        if (!job.finished) ids.insert(std::to_string(job.array_index == "N/A" ? id : job.leader));
    return {ids.begin(), ids.end()};
}

// Some commands take 12+1 to mean job 13, whether or not 12 is heterogeneous.
bool Scope::includes(const std::string& reference, unsigned long id) const {
    const std::string_view rest = std::string_view(reference).substr(digits_of(reference));
    const auto offset =
        rest.starts_with('+') ? sys::to_number(rest.substr(1, digits_of(rest.substr(1)))) : 0UL;
    return find(id) != nullptr && offset && find(id + *offset) != nullptr;
}

std::string Scope::select(const std::optional<std::string>& list) {
    sys::Strings selected;
    for (const auto& reference : split_references(list.value_or(""))) {
        const auto id = job_of(reference);
        if (!id) throw InvalidReference(reference);
        if (includes(reference, *id)) {
            // squeue splits at every comma, and would take the 13 in 12_[1,13] for a job.
            selected.push_back(sys::replace_all(reference, ",", sys::cat("],", *id, "_[")));
            continue;
        }
        if (dummies_.size() == max_dummies) sys::fail("the request names too many jobs");
        const std::string dummy = std::to_string(last_id - max_dummies + dummies_.size());
        dummies_[dummy] = std::to_string(*id);
        selected.push_back(sys::includes(reference, ',') ? dummy
                                                         : dummy + reference.substr(digits_of(reference)));
    }
    if (!selected.empty()) return sys::join(selected, ",");
    for (const auto& [leader, member] : leaders_) selected.push_back(std::to_string(leader));
    if (selected.size() < 2) selected.push_back(no_jobs());
    return sys::join(selected, ",");
}

std::string Scope::require(const Caller& caller, const std::string& list) {
    if (split_references(list).empty()) throw InvalidReference(list);
    const auto known = dummies_;
    std::string selected = select(list);
    sys::Strings others;
    for (const auto& [dummy, id] : dummies_)
        if (!known.contains(dummy)) others.push_back(id);
    if (others.empty() || lacks_queue_) return selected;
    Client client(caller, "squeue",
                  {"--noheader", "--local", "--states=all", "--format=%F",
                   sys::cat("--jobs=", sys::join(others, ","), ",", no_jobs())});
    if (const sys::Strings found = sys::words(client.query()); !found.empty())
        deny("job ", found[0], " is outside this sandbox's scope (slurm_scope = \"",
             caller.context.session.policy.text("slurm_scope"),
             "\"); squeue lists the jobs that you can act on");
    return selected;
}

int Scope::deliver(const Caller& caller, const Client::Output& output) const {
    const auto restore = [&](std::string text) {
        for (const auto& [dummy, id] : dummies_) text = sys::replace_all(text, dummy, id);
        return text;
    };
    caller.print(restore(output.out));
    caller.print_error(restore(output.err));
    return output.status;
}

} // namespace chaperon
