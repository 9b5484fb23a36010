#include "sys/process.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/signals.hpp"

#include <array>
#include <climits>
#include <cstring>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sys {
namespace {

std::vector<char*> pointers_to(Strings& strings) {
    std::vector<char*> pointers;
    for (auto& text : strings) pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

// For trusted programs that can be talked into calling exec. It is no defence against one that runs foreign
// code.
bool forbid_execve() {
    std::array<sock_filter, 4> code{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_execve},
        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
    }};
    const sock_fprog filter{code.size(), code.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// Async-signal-safe. SOURCES all lie above the numbers that they are to take.
bool prepare_child(const Program& program, const std::vector<Fd>& sources,
                   const std::vector<int>& inherited) {
    for (const int fd : inherited) fcntl(fd, F_SETFD, FD_CLOEXEC);
    for (size_t target = 0; target < sources.size(); ++target)
        if (dup2(sources[target].get(), static_cast<int>(target)) < 0) return false;
    reset_signals();
    if (program.umask) umask(*program.umask);
    for (const auto& [resource, soft] : program.soft_limits) {
        rlimit limit{};
        if (getrlimit(resource, &limit) < 0) return false;
        limit.rlim_cur = std::min<rlim_t>(soft, limit.rlim_max);
        if (setrlimit(resource, &limit) < 0) return false;
    }
    return setsid() >= 0 && chdir("/") == 0 && (!program.last_exec || forbid_execve());
}

} // namespace

pid_t fork_child(const std::function<int()>& body, int namespaces) {
    const long child = namespaces == 0
                           ? fork()
                           : syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
    if (check(child, namespaces == 0 ? "cannot start a process" : "cannot create namespaces") == 0)
        _exit(guarded(body));
    return static_cast<pid_t>(child);
}

pid_t spawn(const Program& program) {
    Strings arguments = program.arguments;
    Strings entries = to_entries(program.environment);
    const auto argv = pointers_to(arguments);
    const auto envp = pointers_to(entries);

    const Fd null = open_file("/dev/null", O_RDWR);
    const auto lift = [&](int fd) {
        return Fd(check(fcntl(fd, F_DUPFD_CLOEXEC, program.fds.size()), "cannot start ", program.path));
    };
    std::vector<Fd> sources;
    sources.reserve(program.fds.size());
    for (const int fd : program.fds) sources.push_back(lift(fd < 0 ? null.get() : fd));
    Pipe failure = make_pipe();
    failure.write = lift(failure.write.get());
    const auto inherited = open_descriptors();

    const pid_t child = check(fork(), "cannot start ", program.path);
    if (child == 0) {
        if (prepare_child(program, sources, inherited))
            syscall(SYS_execveat, AT_FDCWD, program.path.c_str(), argv.data(), envp.data(), 0);
        const int code = errno;
        [[maybe_unused]] const auto written = write(failure.write.get(), &code, sizeof code);
        _exit(failure_status);
    }
    failure.write.close();
    int code = 0;
    if (TEMP_FAILURE_RETRY(read(failure.read.get(), &code, sizeof code)) <= 0) return child;
    waitpid(child, nullptr, 0);
    errno = code;
    fail_errno("cannot start ", program.path);
}

int execute(const Strings& command, const Environment& environment) {
    Strings arguments = command;
    Strings entries = to_entries(environment);
    const auto argv = pointers_to(arguments);
    auto envp = pointers_to(entries);
    char** const previous = std::exchange(environ, envp.data());
    execvp(argv[0], argv.data());
    environ = previous;
    return errno;
}

int wait_for(pid_t child) {
    int status = 0;
    check(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "cannot wait for process ", child);
    return status;
}

std::string describe_status(int status) {
    return WIFEXITED(status) ? cat("exit status ", WEXITSTATUS(status)) : cat("signal ", WTERMSIG(status));
}

void exit_like(int status) {
    if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0); // the core that matters has been dumped already
    raise_default(WTERMSIG(status));
    _exit(128 + WTERMSIG(status));
}

void rename_process(std::string_view name) {
    const size_t size = read_all(open_file("/proc/self/cmdline", O_RDONLY).get(), SIZE_MAX, "cmdline").size();
    std::memset(program_invocation_name, 0, size);
    name.copy(program_invocation_name, size - 1);
    prctl(PR_SET_NAME, std::string(name).c_str());
}

std::string host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    check(gethostname(name.data(), name.size() - 1), "cannot find the host's name");
    return name.data();
}

} // namespace sys
