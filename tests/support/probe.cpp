// Tries what a shell cannot. It prints the outcome, and exits 0 only if the attempt was not denied.
//
//     probe syscall NAME [i386|x32]    with harmless arguments
//     probe user-faults                userfaultfd, for page faults outside the kernel only
//     probe ioctl REQUEST              on stdin
//     probe without NAME COMMAND...    runs COMMAND as if the kernel lacked that call
//     probe without-namespaces COMMAND...    or allowed no new namespaces
//     probe pmi2-spawn COMMAND         asks Slurm's PMI-2 server to start COMMAND
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include <sched.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

int verdict(int error) {
    std::puts(error == 0 ? "ok" : std::strerror(error));
    return error == EPERM ? 1 : 0;
}

int call(const std::string& name, const std::string& entry) {
    constexpr int open_tree_attr = 467;
    const int native = name == "open_tree_attr" ? open_tree_attr : seccomp_syscall_resolve_name(name.c_str());
    if (native < 0) return 2;
#ifdef __x86_64__
    if (entry == "i386") {
        int result = 0;
        result = seccomp_syscall_resolve_name_arch(SCMP_ARCH_X86, name.c_str());
        asm volatile("int $0x80" : "+a"(result) : "b"(-1), "c"(-1), "d"(-1), "S"(-1), "D"(-1) : "memory");
        return verdict(result < 0 ? -result : 0);
    }
#endif
    const int number =
        entry == "x32" ? seccomp_syscall_resolve_name_arch(SCMP_ARCH_X32, name.c_str()) : native;
    // With the lowest bit, these two would be harmless, and allowed.
    return verdict(syscall(number, name == "userfaultfd" || name == "personality" ? -2L : -1L, -1L, -1L, -1L,
                           -1L, -1L) < 0
                       ? errno
                       : 0);
}

// With FLAGS, only a call whose first argument has them fails.
int run_without(const char* name, char** command, scmp_datum_t flags = 0) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    const scmp_arg_cmp has_flags{0, SCMP_CMP_MASKED_EQ, flags, flags};
    if (seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(flags == 0 ? ENOSYS : EPERM),
                               seccomp_syscall_resolve_name(name), flags == 0 ? 0 : 1, &has_flags) < 0 ||
        seccomp_load(filter) < 0)
        return 2;
    execvp(command[0], command);
    return 2;
}

int spawn_through_pmi2(const std::string& command) {
    const char* variable = std::getenv("PMI_FD");
    if (variable == nullptr) return 2;
    const auto exchange = [fd = std::stoi(variable)](const std::string& request, bool framed) {
        std::string length = std::to_string(request.size());
        length.resize(6, ' ');
        const std::string message = framed ? length + request : request;
        std::array<char, 1024> reply{};
        if (write(fd, message.data(), message.size()) > 0 && read(fd, reply.data(), reply.size() - 1) > 0)
            std::puts(reply.data());
        (void)std::fflush(stdout);
    };
    alarm(5);
    exchange("cmd=init pmi_version=2 pmi_subversion=0\n", false);
    exchange("cmd=fullinit;pmijobid=0;pmirank=0;threaded=FALSE;", true);
    exchange("cmd=spawn;ncmds=1;preputcount=0;subcmd=" + command + ";maxprocs=1;argc=0;infokeycount=0;",
             true);
    pause();
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words == std::vector<std::string>{"user-faults"})
        return verdict(syscall(SYS_userfaultfd, 1) < 0 ? errno : 0);
    if (words.size() < 2) return 2;
    if (words[0] == "syscall") return call(words[1], words.size() > 2 ? words[2] : "");
    if (words[0] == "ioctl")
        return verdict(syscall(SYS_ioctl, STDIN_FILENO, std::stoul(words[1], nullptr, 0), " ") < 0 ? errno
                                                                                                   : 0);
    if (words[0] == "without" && words.size() > 2) return run_without(argv[2], argv + 3);
    if (words[0] == "without-namespaces") return run_without("clone", argv + 2, CLONE_NEWPID);
    return words[0] == "pmi2-spawn" ? spawn_through_pmi2(words[1]) : 2;
}
