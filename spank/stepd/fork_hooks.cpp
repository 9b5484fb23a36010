#include "spank/stepd/fork_hooks.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/text.hpp"

#include <array>
#include <atomic>

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace spank {
namespace {

struct ForkState {
    std::atomic<bool> begun = false;
    pid_t thread = 0;
    bool is_task = false; // the fork that is under way
    std::function<int()> prepare;
    int sandbox_namespace = -1, own_namespace = -1;
    // Each task has a writing end of these pipes, and slurmstepd has none. So an end of file means that every
    // task has closed its end.
    std::array<sys::Pipe, barrier_count> barriers;
};
ForkState forks; // NOLINT(*-avoid-non-const-global-variables): fork handlers take no arguments

// The hooks of other plugins run among the forks of the tasks, and may start helpers that belong outside.
bool is_called_by_plugin() {
    std::array<void*, 64> frames{};
    const int count = backtrace(frames.data(), frames.size());
    Dl_info own{};
    dladdr(&forks, &own);
    return std::any_of(frames.begin(), frames.begin() + count, [&](void* frame) {
        Dl_info caller{};
        if (dladdr(frame, &caller) == 0 || caller.dli_fbase == own.dli_fbase) return false;
        void* library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        if (library == nullptr) return false;
        const auto* type = static_cast<const char*>(dlsym(library, "plugin_type"));
        dlclose(library);
        return type != nullptr && type == std::string_view("spank");
    });
}

bool is_watched_thread() { return forks.begun && syscall(SYS_gettid) == forks.thread; }

// slurmstepd forks with the user's effective id. The raw call changes this thread's alone.
void as_root(const auto& work) {
    const uid_t user = geteuid();
    if (syscall(SYS_setresuid, -1, 0, -1) < 0) return;
    work();
    if (syscall(SYS_setresuid, -1, user, -1) < 0) std::abort(); // nothing may go on as root by mistake
}

// If this fails, the task finds itself in the wrong namespace and refuses to run.
void before_fork() {
    if (!is_watched_thread()) return;
    forks.is_task = !is_called_by_plugin();
    if (!forks.is_task) return;
    as_root([] {
        if (forks.prepare) forks.sandbox_namespace = std::exchange(forks.prepare, {})();
        for (auto& [read, write] : forks.barriers) {
            write = sys::Fd(open(sys::fd_path(read.get()).c_str(), O_WRONLY | O_CLOEXEC));
            if (!write) return;
        }
        setns(forks.sandbox_namespace, CLONE_NEWPID);
    });
}

void in_parent() {
    const int fork_error = errno;
    if (is_watched_thread() && forks.is_task) {
        as_root([] { setns(forks.own_namespace, CLONE_NEWPID); });
        for (auto& barrier : forks.barriers) barrier.write.close();
    }
    errno = fork_error;
}

} // namespace

void watch_forks(std::function<int()> prepare) {
    forks.own_namespace = sys::open_file("/proc/self/ns/pid", O_RDONLY).release();
    forks.thread = static_cast<pid_t>(syscall(SYS_gettid));
    forks.prepare = std::move(prepare);
    for (auto& barrier : forks.barriers) barrier.read = sys::make_pipe().read;
    (void)is_called_by_plugin(); // its first call loads a library, which is unsafe in a fork handler
    errno = pthread_atfork(before_fork, in_parent, end_task_forks);
    if (errno != 0) sys::fail_errno("cannot watch slurmstepd's forks");
}

bool has_other_task_hooks() {
    sys::Strings libraries;
    dl_iterate_phdr(
        [](dl_phdr_info* library, size_t, void* names) {
            static_cast<sys::Strings*>(names)->emplace_back(library->dlpi_name);
            return 0;
        },
        &libraries);
    Dl_info own{};
    dladdr(&forks, &own);
    return std::ranges::any_of(libraries, [&](const std::string& path) {
        void* library =
            path.empty() || path == own.dli_fname ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
        if (library == nullptr) return false;
        const bool has_hook = dlsym(library, "slurm_spank_task_init") != nullptr ||
                              dlsym(library, "slurm_spank_task_init_privileged") != nullptr;
        dlclose(library);
        return has_hook;
    });
}

void begin_task_forks() { forks.begun = true; }

void end_task_forks() { forks.begun = false; }

void await_other_tasks(Barrier which) {
    constexpr std::chrono::seconds timeout{300};
    sys::Pipe barrier = std::move(forks.barriers.at(which));
    barrier.write.close();
    if (!sys::wait_readable({barrier.read.get()}, timeout))
        sys::fail("the step's other tasks have not entered the sandbox after ", timeout.count(),
                  " seconds; another Slurm plugin may be holding them up");
}

} // namespace spank
