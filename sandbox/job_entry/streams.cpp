#include "sandbox/job_entry/streams.hpp"

#include "slurm/file_pattern.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace sandbox {
namespace {

slurm::PatternValues pattern_values(const sys::Environment& environment, bool batch) {
    const auto variable = [&](const char* name, const std::string& fallback = "") {
        return environment.contains(name) ? environment.at(name) : fallback;
    };
    const std::string job = variable("SLURM_JOB_ID");
    const std::string step = batch ? "batch" : variable("SLURM_STEP_ID");
    const std::string index = variable("SLURM_ARRAY_TASK_ID", "4294967294");
    return {{'j', job},
            {'J', batch ? job : sys::cat(job, ".", step)},
            {'s', step},
            {'A', variable("SLURM_ARRAY_JOB_ID", job)},
            {'a', index},
            {'b', index.substr(index.size() - 1)},
            {'r', variable("SLURM_RESTART_COUNT", "0")},
            {'S', variable("SLURM_JOB_SLUID")},
            {'t', variable("SLURM_PROCID", "0")},
            {'n', variable("SLURM_NODEID", "0")},
            {'N', variable("SLURMD_NODENAME")},
            {'u', variable("SLURM_JOB_USER")},
            {'x', variable("SLURM_JOB_NAME")}};
}

// Opening a FIFO that nobody reads would hold the job until its time limit.
sys::Fd open_without_waiting(const std::string& path, int flags) {
    sys::Fd file(open(path.c_str(), flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666));
    if (!file && errno == ENXIO)
        sys::fail("cannot open ", path, ": it is a socket, or a FIFO that nobody reads");
    sys::check(file.get(), "cannot open ", path);
    sys::check(fcntl(file.get(), F_SETFL, O_APPEND), "cannot append to ", path);
    return file;
}

std::chrono::nanoseconds duration_of(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Whether the file was last written before that time of ours. A file server has a clock of its own, which
// setting the access time shows, and some keep only whole seconds.
bool is_older(const sys::Fd& file, std::chrono::nanoseconds time) {
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
    const bool is_touched = futimens(file.get(), times.data()) == 0;
    const struct stat status = sys::status_of(file.get());
    const std::chrono::seconds rounding{status.st_mtim.tv_nsec == 0 && status.st_ctim.tv_nsec == 0 ? 1 : 0};
    const auto ahead = duration_of(status.st_ctim) - std::chrono::system_clock::now().time_since_epoch();
    if (is_touched && (ahead.count() > 0 || ahead < -rounding)) time += ahead;
    return duration_of(status.st_mtim) + rounding <= time;
}

// Several tasks may open one file, and none may wipe what another has written.
void truncate_if_older(const sys::Fd& file, std::chrono::nanoseconds submitted) {
    flock(file.get(), LOCK_EX);
    const struct stat status = sys::status_of(file.get());
    if (S_ISREG(status.st_mode) && status.st_size > 0 && is_older(file, submitted))
        sys::check(ftruncate(file.get(), 0), "cannot empty a log");
    flock(file.get(), LOCK_UN);
}

} // namespace

void redirect_streams(const policy::Task& task, const policy::Job& job, const sys::Environment& environment,
                      bool batch) {
    const auto values = pattern_values(environment, batch);
    const auto name_of = [&](const std::string& pattern) {
        return sys::under(task.directory, slurm::expand_file_pattern(pattern, values));
    };
    const auto put = [](int from, int to) { sys::check(dup2(from, to), "cannot redirect stdio"); };
    const auto open_log = [&](const std::string& pattern) {
        const std::string path = name_of(pattern);
        const bool shared = !batch && !slurm::pattern_uses(pattern, "t") &&
                            (job.tasks.size() > 1 || sys::lookup(environment, "SLURM_STEP_NUM_TASKS") != "1");
        sys::make_directories(sys::parent(path), 0777);
        sys::Fd file = open_without_waiting(path, O_WRONLY | O_CREAT | (task.append || shared ? 0 : O_TRUNC));
        if (shared && !task.append) truncate_if_older(file, std::chrono::nanoseconds(job.submit_time));
        return file;
    };

    // Errors first, so that the next failure is in the log.
    if (!task.error.empty()) put(open_log(task.error).get(), STDERR_FILENO);
    if (!task.error.empty() && !task.output.empty() && name_of(task.output) == name_of(task.error))
        put(STDERR_FILENO, STDOUT_FILENO);
    else if (!task.output.empty())
        put(open_log(task.output).get(), STDOUT_FILENO);
    if (!task.input.empty()) put(sys::open_file(name_of(task.input), O_RDONLY).get(), STDIN_FILENO);
}

} // namespace sandbox
