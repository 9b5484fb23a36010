#include "slurm/job_rows.hpp"

#include "slurm/time.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"

#include <array>
#include <ctime>

namespace slurm {
namespace {

const sys::Environment& plain_output() {
    static const sys::Environment variables{
        {"SLURM_TIME_FORMAT", "%s"}, {"SLURM_BITSTR_LEN", "0"}, {"TZ", "UTC"}};
    return variables;
}

unsigned long leading_number(std::string_view cell) {
    return sys::to_number(sys::leading_digits(sys::trim(cell))).value_or(0);
}

// The cells that both commands give: id, leader, CPUs, resources, start, end and limit.
Run run_in(const sys::Strings& row, Run::State state) {
    Run run{leading_number(row[0]), leading_number(row[1]), 1, state, leading_number(row[2])};
    // The total comes first, and the same again by type.
    for (const auto& item : sys::split(row[3], ',')) run.gpus = std::max(run.gpus, count_gpus(item));
    if (state != Run::State::pending)
        std::tie(run.start, run.end) = std::pair(leading_number(row[4]), leading_number(row[5]));
    if (state == Run::State::ended && (run.start == 0 || run.end <= run.start)) run.start = run.end = 0;
    run.limit = parse_time(row[6]).value_or(0);
    return run;
}

} // namespace

std::string fresh_mark() { return "~" + sys::random_token(); }

std::vector<sys::Strings> rows_of(const std::string& text, const std::string& mark, size_t width) {
    const sys::Strings cells = sys::split(text, mark);
    std::vector<sys::Strings> rows;
    for (auto cell = cells.begin(); cells.end() - cell > static_cast<long>(width);
         cell += static_cast<long>(width))
        rows.emplace_back(cell, cell + static_cast<long>(width));
    return rows;
}

sys::Strings sacct_row_options(const std::string& mark, const std::string& user, const std::string& fields) {
    return {"--noheader",          "--allocations",  "--parsable",
            "--delimiter=" + mark, "--user=" + user, "--format=" + fields};
}

std::optional<Tag> tag_in_submit_line(const std::string& line) {
    const size_t start = line.find(sys::cat(" --comment=", tag_prefix));
    return start == std::string::npos ? std::nullopt
                                      : read_tag(find_tag(std::string_view(line).substr(start)));
}

bool is_final_state(std::string_view compact) {
    return sys::is_one_of(compact, "BF CA CD CG DL F NF OOM PR RV SO TO");
}

std::optional<unsigned long> count_tasks(std::string_view list) {
    unsigned long count = 0;
    const size_t throttle = list.find('%');
    // Slurm would take more indices from the text after the throttle.
    if (throttle != std::string_view::npos && !sys::to_number(list.substr(throttle + 1))) return std::nullopt;
    for (const auto& item : sys::split(list.substr(0, throttle), ',')) {
        const sys::Strings halves = sys::split(item, ':');
        const sys::Strings ends = sys::split(sys::before(item, ':'), '-');
        if (ends.empty() || ends.size() > 2 || halves.size() > 2) return std::nullopt;
        const auto first = sys::to_number(ends.front());
        const auto last = sys::to_number(ends.back());
        const auto step = halves.size() == 2 ? sys::to_number(halves[1]) : 1;
        if (!first || !last || !step || *step == 0 || *last < *first || std::max(*last, *step) > INT32_MAX)
            return std::nullopt;
        count += (*last - *first) / *step + 1;
    }
    return count == 0 ? std::nullopt : std::optional(count);
}

unsigned long count_gpus(std::string_view list) {
    unsigned long count = 0;
    for (const auto& item : sys::split(sys::lower(list), ',')) {
        sys::Strings parts =
            sys::split(sys::replace_all(sys::replace_all(sys::before(item, '('), "=", ":"), "/", ":"), ':');
        std::erase(parts, "gres");
        if (!parts.empty() && parts[0] == "gpu")
            count += std::min<unsigned long>(
                sys::to_number(sys::trim(sys::replace_all(parts.back(), "+", ""))).value_or(1), INT32_MAX);
    }
    return count;
}

std::vector<sys::Strings> queue_rows(const Ask& ask, const std::string& user, std::string_view names) {
    const std::string mark = fresh_mark();
    const sys::Strings fields = sys::words(names);
    sys::Strings words = sys::words("squeue --noheader --all --local --states=all --noconvert");
    words.push_back(sys::cat("--Format=", sys::join(fields, ":" + mark + ","), ":", mark));
    if (!user.empty()) words.push_back("--user=" + user);
    return rows_of(ask(words, plain_output()), mark, fields.size());
}

std::vector<JobRow> queued_jobs(const Ask& ask, const std::string& user) {
    std::vector<JobRow> jobs;
    for (const auto& row :
         queue_rows(ask, user,
                    "JobID ArrayJobID NumCPUs tres-alloc StartTime EndTime TimeLimit ArrayTaskID "
                    "StateCompact Comment UserName Name WorkDir HetJobID ClusterFeature")) {
        const auto tag = tag_of_job(row[9], row[14]);
        if (!tag) continue;
        Run::State state = is_final_state(row[8]) ? Run::State::ended : Run::State::running;
        if (sys::is_one_of(row[8], "PD RQ RH RF SE")) state = Run::State::pending;
        jobs.push_back({run_in(row, state), *tag, row[10], row[8], row[11], tag->real_directory(row[12])});
        if (const unsigned long first = leading_number(row[13]); first != 0) jobs.back().run.leader = first;
        jobs.back().run.tasks = count_tasks(row[7]).value_or(1);
    }
    return jobs;
}

std::vector<JobRow> accounted_jobs(const Ask& ask, const std::string& user, unsigned long since) {
    const std::string mark = fresh_mark();
    const auto ago = std::max(sys::seconds_now(), since) - since + 60;
    const sys::Strings words = sys::concat(
        {"sacct", "--duplicates", "--noconvert", sys::cat("--starttime=now-", ago)},
        sacct_row_options(mark, user, "JobIDRaw,JobID,AllocCPUS,AllocTRES,Start,End,Timelimit,SubmitLine"));
    std::vector<JobRow> jobs;
    for (const auto& row : rows_of(ask(words, plain_output()), mark, 8)) {
        const auto tag = tag_in_submit_line(row[7]);
        if (!tag || leading_number(row[5]) == 0) continue;
        const bool is_later = sys::includes(row[1], '+') && !row[1].ends_with("+0");
        jobs.push_back({run_in(row, Run::State::ended), is_later ? Tag{} : *tag});
    }
    return jobs;
}

} // namespace slurm
