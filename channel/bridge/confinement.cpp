#include "channel/bridge/confinement.hpp"

#include "sys/error.hpp"
#include "sys/privilege.hpp"
#include "sys/text.hpp"

#include <memory>

#include <fcntl.h>
#include <seccomp.h>
#include <sys/ioctl.h>

namespace channel {
namespace {

constexpr const char* allowed =
    "read write writev close recvfrom recvmsg sendto sendmsg shutdown getsockopt setsockopt "
    "epoll_ctl epoll_wait epoll_pwait timerfd_settime poll ppoll pipe pipe2 "
    "brk mmap munmap mremap mprotect madvise futex sched_yield "
    "clock_gettime gettimeofday time getrandom getpid gettid "
    "rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group";

} // namespace

void confine_bridge() {
    sys::forbid_new_privileges();
    const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                   seccomp_release);
    const auto check = [](int result) {
        if (result != 0) sys::fail("cannot confine the channel: ", sys::describe_errno(-result));
    };
    for (const auto& name : sys::words(allowed))
        check(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name.c_str()),
                                     0, nullptr));
    for (const auto& [call, request] :
         {std::pair<int, scmp_datum_t>{SCMP_SYS(ioctl), FIONBIO}, {SCMP_SYS(fcntl), F_SETFL}}) {
        const scmp_arg_cmp is_request{1, SCMP_CMP_EQ, request, 0};
        check(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call, 1, &is_request));
    }
    check(seccomp_load(filter.get()));
    if (open("/", O_PATH | O_CLOEXEC) >= 0) sys::fail("cannot confine the channel: it can still open files");
}

} // namespace channel
