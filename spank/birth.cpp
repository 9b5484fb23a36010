#include "spank/birth.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <atomic>

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace spank {
namespace {

struct Births {
    std::atomic<bool> begun = false;
    pid_t thread = 0;
    std::function<int()> prepare;
    int sandbox_namespace = -1, own_namespace = -1;
    // Each task has a writing end of this pipe, and slurmstepd has none, so its end of file says that all
    // have let go.
    sys::Pipe arrivals;
};
Births births; // NOLINT(*-avoid-non-const-global-variables): fork handlers take no arguments

// slurmstepd forks with the user's effective id. The raw call changes this thread's alone.
void as_root(const auto& work) {
    const uid_t user = geteuid();
    if (!births.begun || syscall(SYS_gettid) != births.thread || syscall(SYS_setresuid, -1, 0, -1) < 0)
        return;
    work();
    if (syscall(SYS_setresuid, -1, user, -1) < 0) std::abort(); // nothing may go on as root by mistake
}

// If this fails, the task finds itself in the wrong namespace and refuses to run.
void before_fork() {
    as_root([] {
        if (births.prepare) births.sandbox_namespace = std::exchange(births.prepare, {})();
        births.arrivals.write =
            sys::Fd(open(sys::fd_path(births.arrivals.read.get()).c_str(), O_WRONLY | O_CLOEXEC));
        if (births.arrivals.write) setns(births.sandbox_namespace, CLONE_NEWPID);
    });
}

void in_parent() {
    const int fork_error = errno;
    as_root([] {
        setns(births.own_namespace, CLONE_NEWPID);
        births.arrivals.write.close();
    });
    errno = fork_error;
}

} // namespace

void watch_forks(std::function<int()> prepare) {
    births.own_namespace = sys::open_file("/proc/self/ns/pid", O_RDONLY).release();
    births.thread = static_cast<pid_t>(syscall(SYS_gettid));
    births.prepare = std::move(prepare);
    births.arrivals.read = sys::make_pipe().read;
    errno = pthread_atfork(before_fork, in_parent, end_births);
    if (errno != 0) sys::fail_errno("cannot watch slurmstepd's forks");
}

void begin_births() { births.begun = true; }

void end_births() { births.begun = false; }

void await_other_tasks() {
    constexpr std::chrono::seconds timeout{300};
    births.arrivals.write.close();
    if (!sys::wait_readable({births.arrivals.read.get()}, timeout))
        sys::fail("the step's other tasks have not entered the sandbox after ", timeout.count(),
                  " seconds; another Slurm plugin may be holding them up");
    births.arrivals.read.close();
}

} // namespace spank
