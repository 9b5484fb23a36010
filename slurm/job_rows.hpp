// Queries for the sandboxed jobs that squeue and sacct know, and the resources that those hold.
#pragma once

#include "slurm/tag.hpp"
#include "sys/environment.hpp"

#include <functional>

namespace slurm {

// One run of a job, or the tasks of an array that are still waiting. Ledgers hold these, so add to the end
// only.
struct Run {
    enum class State : std::uint8_t { pending = 0, running = 1, ended = 2 };
    unsigned long id = 0, leader = 0, tasks = 1;
    State state = State::pending;
    unsigned long cpus = 0, gpus = 0; // of each task
    unsigned long start = 0, end = 0; // in seconds since 1970; both 0 if it has not run
    unsigned long limit = 0;          // in seconds; 0 if there is none
};

struct JobRow {
    Run run;
    Tag tag; // empty for a later component of a heterogeneous job in accounting
    std::string user = {}, state = {}, name = {}, directory = {};
};

// Runs one of Slurm's commands with those variables, and returns its stdout. Throws if it fails.
using Ask = std::function<std::string(const sys::Strings& words, const sys::Environment& variables)>;

// An empty USER is everyone. NAMES are fields of squeue's --Format, separated by spaces.
std::vector<sys::Strings> queue_rows(const Ask& ask, const std::string& user, std::string_view names);
std::vector<JobRow> queued_jobs(const Ask& ask, const std::string& user);
std::vector<JobRow> accounted_jobs(const Ask& ask, const std::string& user, unsigned long since);

// A random separator for cells, which no job's name or comment can hold.
std::string fresh_mark();
// Rows of WIDTH cells, each ended by such a mark.
std::vector<sys::Strings> rows_of(const std::string& text, const std::string& mark, size_t width);
// The options that have sacct print such rows, one for each of the USER's jobs.
sys::Strings sacct_row_options(const std::string& mark, const std::string& user, const std::string& fields);
// Accounting keeps comments only at some sites, but always the submit line, in which our tag comes before all
// that is the agent's.
std::optional<Tag> tag_in_submit_line(const std::string& line);
bool is_final_state(std::string_view compact);

// How many indices a list like 0-15:4,20%2 has. None if it is malformed.
std::optional<unsigned long> count_tasks(std::string_view list);
// In a list like gpu:a100:2,gres/gpu=4,mps:1.
unsigned long count_gpus(std::string_view list);

} // namespace slurm
