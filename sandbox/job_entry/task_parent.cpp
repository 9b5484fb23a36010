#include "sandbox/job_entry/task_parent.hpp"

#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/spawn.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr std::chrono::seconds time_for_epilog{5}; // as Slurm allows
constexpr size_t max_line_size = 65536;

// One of the task's streams, which reaches its file through this process.
class LabelledStream {
public:
    LabelledStream(int fd, std::string label) : fd_(fd), label_(std::move(label)) {}

    void give_to_task() const { sys::check(dup2(pipe_.write.get(), fd_), "cannot label the output"); }
    void leave_to_task() { pipe_.write.close(); }
    [[nodiscard]] int watched() const { return pipe_.read.get(); }

    void copy() {
        const std::string bytes = sys::read_some(pipe_.read.get());
        if (bytes.empty()) pipe_.read.close();
        rest_ += bytes;
        const size_t whole_lines = rest_.rfind('\n') + 1;
        write_lines(rest_.size() - whole_lines > max_line_size ? rest_.size() : whole_lines);
    }

    // A process that the task has left behind may keep the pipe open, so this waits for nothing.
    void finish() {
        while (pipe_.read && sys::wait_readable({watched()}, std::chrono::seconds(0))) copy();
        write_lines(rest_.size());
    }

private:
    void write_lines(size_t size) {
        std::string text;
        for (const auto& line : sys::lines(rest_.substr(0, size))) text += sys::cat(label_, line, "\n");
        rest_.erase(0, size);
        sys::write_all(fd_, text);
    }

    int fd_;
    std::string label_, rest_;
    sys::Pipe pipe_ = sys::make_pipe();
};

std::vector<LabelledStream> streams_of(const policy::Task& task, const sys::Environment& environment) {
    const std::string number = sys::lookup(environment, "SLURM_PROCID");
    const size_t width =
        sys::cat(sys::to_number(sys::lookup(environment, "SLURM_STEP_NUM_TASKS")).value_or(1) - 1).size();
    const std::string label =
        sys::cat(std::string(width - std::min(width, number.size()), ' '), number, ": ");
    std::vector<LabelledStream> streams;
    if (task.labels && !task.output.empty()) streams.emplace_back(STDOUT_FILENO, label);
    if (task.labels && !task.error.empty()) streams.emplace_back(STDERR_FILENO, label);
    return streams;
}

void run_epilog(const std::string& program, sys::Environment environment, const sys::Fd& children) {
    environment["SLURM_SCRIPT_CONTEXT"] = "epilog_task";
    const pid_t epilog = sys::spawn({.path = program,
                                     .arguments = {program},
                                     .environment = environment,
                                     .fds = {-1, -1, -1},
                                     .directory = "."});
    sys::wait_readable({children.get()}, time_for_epilog);
    killpg(epilog, SIGKILL);
    sys::wait_for(epilog);
}

int follow(pid_t task, const sys::Fd& children, std::vector<LabelledStream>& streams) {
    for (auto& stream : streams) stream.leave_to_task();
    std::optional<int> ended;
    while (!ended) {
        std::vector<sys::Watch> watches{{children.get(), [&] {
                                             sys::read_signal(children.get());
                                             if (int status = 0; waitpid(task, &status, WNOHANG) == task)
                                                 ended = status;
                                         }}};
        for (auto& stream : streams) watches.push_back({stream.watched(), [&stream] { stream.copy(); }});
        sys::handle_first(watches);
    }
    for (auto& stream : streams) stream.finish();
    return *ended;
}

} // namespace

// Slurm signals each of a step's processes, so this one blocks the signals, and passes none on.
void stay_with_task(const policy::Task& task, const sys::Environment& environment) {
    std::vector<LabelledStream> streams = streams_of(task, environment);
    if (streams.empty() && task.epilog.empty()) return;
    sigset_t mask;
    sigprocmask(SIG_SETMASK, nullptr, &mask);
    sys::block_relayed_signals();
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    const pid_t child = sys::check(fork(), "cannot start the task");
    if (child == 0) {
        for (const auto& stream : streams) stream.give_to_task();
        sigprocmask(SIG_SETMASK, &mask, nullptr);
        return;
    }
    const int status = follow(child, children, streams);
    if (!task.epilog.empty()) sys::guarded([&] { run_epilog(task.epilog, environment, children); });
    sys::exit_like(status);
}

} // namespace sandbox
