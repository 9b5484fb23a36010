#include "channel/runner/jobs.hpp"

#include "slurm/time.hpp"
#include "sys/error.hpp"

#include <unistd.h>

namespace channel {
namespace {

// The tasks of one job.
class Tasks {
public:
    void add(const std::string& state, const std::string& time, unsigned long count) {
        counts_[state] += count;
        total_ += count;
        if (longest_.empty() || slurm::parse_time(time) > slurm::parse_time(longest_)) longest_ = time;
    }

    [[nodiscard]] std::string text() const {
        sys::Strings parts;
        for (const auto& [state, count] : counts_)
            parts.push_back(total_ == 1 ? state : sys::cat(count, " ", state));
        return sys::cat(sys::join(parts, ", "), total_ == 1 ? ", run time " : ", longest run time ",
                        longest_);
    }

private:
    std::map<std::string, unsigned long> counts_;
    unsigned long total_ = 0;
    std::string longest_;
};

} // namespace

std::vector<Job> batch_jobs(const slurm::Ask& ask, const std::string& project) {
    const std::string hash = slurm::hash_project(project);
    std::map<unsigned long, std::pair<Job, Tasks>> by_id;
    for (const auto& row : slurm::queue_rows(ask, sys::cat(getuid()),
                                             "ArrayJobID HetJobOffset BatchFlag Comment ClusterFeature Name "
                                             "ArrayTaskID StateCompact State TimeUsed")) {
        const auto tag = slurm::tag_of_job(row[3], row[4]);
        const auto id = sys::to_number(sys::trim(row[0]));
        if (!tag || !id || tag->project != hash || row[2] == "0" || sys::to_number(row[1]).value_or(0) > 0)
            continue;
        auto& [job, tasks] = by_id[*id];
        const bool has_ended = slurm::is_final_state(row[7]) && row[7] != "CG";
        job = {sys::cat(*id), tag->session, row[5], "", job.has_ended && has_ended, row[6] != "N/A"};
        tasks.add(row[8], row[9], slurm::count_tasks(row[6]).value_or(1));
    }
    std::vector<Job> jobs;
    jobs.reserve(by_id.size());
    for (const auto& [id, found] : by_id) jobs.emplace_back(found.first).state = found.second.text();
    return jobs;
}

std::string accounted_outcome(const slurm::Ask& ask, const std::string& id) {
    if (!sys::to_number(id)) sys::fail("that is no job's id");
    const std::string mark = slurm::fresh_mark();
    const sys::Strings words =
        sys::concat({"sacct", "--array", "--jobs=" + id},
                    slurm::sacct_row_options(mark, sys::cat(getuid()), "End,State,Elapsed"));
    const auto rows = slurm::rows_of(ask(words, {}), mark, 3);
    Tasks tasks;
    for (const auto& row : rows) {
        if (sys::trim(row[0]) == "Unknown") return {};
        tasks.add(sys::before(row[1], ' '), row[2], 1);
    }
    return rows.empty() ? "" : tasks.text();
}

} // namespace channel
