#include "sys/process.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <array>
#include <climits>
#include <cstring>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sys {

pid_t fork_child(const std::function<int()>& body, int namespaces) {
    const long child = namespaces == 0
                           ? fork()
                           : syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
    if (check(child, namespaces == 0 ? "cannot start a process" : "cannot create namespaces") == 0)
        _exit(guarded(body));
    return static_cast<pid_t>(child);
}

Child fork_connected(const std::function<int(int)>& body, int type, int namespaces) {
    auto sockets = socket_pair(type);
    const auto run = [&] {
        sockets.first.close();
        return body(sockets.second.get());
    };
    return {fork_child(run, namespaces), std::move(sockets.first)};
}

void detach(const std::vector<int>& keep) {
    block_relayed_signals();
    setsid();
    close_others(keep);
    silence_stdio();
}

std::shared_ptr<void> shared_memory(size_t size) {
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail_errno("cannot map memory");
    return {memory, [size](void* mapped) { munmap(mapped, size); }};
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
    prctl(PR_SET_DUMPABLE, 0); // the child has dumped its own core
    raise_default(WTERMSIG(status));
    _exit(128 + WTERMSIG(status));
}

void raise_soft_limits() {
    for (const int resource : {RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_AS, RLIMIT_CPU, RLIMIT_NPROC})
        if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit(resource, &limit);
        }
}

mode_t allow_owner_in_umask() {
    const mode_t before = umask(077);
    umask(before & 077);
    return before;
}

void rename_process(std::string_view name) {
    const size_t size = read_file("/proc/self/cmdline").size();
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
