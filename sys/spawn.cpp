#include "sys/spawn.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

#include <array>

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

namespace sys {
namespace {

// A list of texts, as exec takes it.
struct Vector {
    explicit Vector(Strings given) : texts(std::move(given)) {
        for (auto& text : texts) pointers.push_back(text.data());
        pointers.push_back(nullptr);
    }

    Strings texts;
    std::vector<char*> pointers;
};

// All that the child needs. It runs in our memory, while our thread waits, and so may only make system calls.
struct Start {
    const Program& program;
    Vector arguments, environment;
    std::vector<Fd> sources = {};    // all above the numbers that they are to take
    std::vector<int> inherited = {}; // to close one by one, before Linux 5.9
    int error = 0;

    [[nodiscard]] bool prepare() const {
        for (size_t target = 0; target < sources.size(); ++target)
            if (dup2(sources[target].get(), static_cast<int>(target)) < 0) return false;
        if (inherited.empty() && !close_range(static_cast<unsigned>(sources.size()))) return false;
        for (const int fd : inherited)
            if (std::cmp_greater_equal(fd, sources.size())) close(fd);
        reset_signals();
        if (program.umask) umask(*program.umask);
        for (const auto& [resource, soft] : program.soft_limits) {
            rlimit limit{};
            if (getrlimit(resource, &limit) < 0) return false;
            limit.rlim_cur = std::min<rlim_t>(soft, limit.rlim_max);
            if (setrlimit(resource, &limit) < 0) return false;
        }
        return setsid() >= 0 && chdir(program.directory.c_str()) == 0;
    }
};

int begin(void* context) {
    Start& start = *static_cast<Start*>(context);
    if (start.prepare())
        execve(start.program.path.c_str(), start.arguments.pointers.data(),
               start.environment.pointers.data());
    start.error = errno;
    return failure_status;
}

} // namespace

// Like posix_spawn, this shares our memory with the child, which spares copying the page tables. So signals
// are blocked, or a handler of ours could run in the child.
pid_t spawn(const Program& program) {
    Start start{program, Vector(program.arguments), Vector(to_entries(program.environment))};
    const Fd null = open_file("/dev/null", O_RDWR);
    for (const int fd : program.fds)
        start.sources.emplace_back(check(fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, program.fds.size()),
                                         "cannot start ", program.path));
    if (!can_close_ranges()) start.inherited = open_descriptors();

    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    alignas(16) std::array<char, 32768> stack; // NOLINT(*-member-init): untouched pages cost nothing
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const pid_t child = clone(begin, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
    const int code = child < 0 ? errno : start.error;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (code == 0) return child;
    if (child > 0) wait_for(child);
    errno = code;
    fail_errno("cannot start ", program.path);
}

ProgramOutput run_and_capture(Program program) {
    const Fd output = memory_file("output", "");
    std::ranges::replace(program.fds, captured, output.get());
    const pid_t child = spawn(program);
    return {child, wait_for(child), content_of(output)};
}

int execute(const Strings& command, const Environment& environment) {
    const Vector arguments(command);
    Vector entries(to_entries(environment));
    char** const previous = std::exchange(environ, entries.pointers.data());
    execvp(arguments.pointers[0], arguments.pointers.data());
    environ = previous;
    return errno;
}

} // namespace sys
