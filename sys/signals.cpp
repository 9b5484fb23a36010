#include "sys/signals.hpp"

#include "sys/error.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

namespace sys {

sigset_t signal_set(const std::vector<int>& signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals) sigaddset(&set, signal);
    return set;
}

sigset_t relayed_signals() {
    sigset_t set;
    sigfillset(&set);
    for (const int signal : {SIGCHLD, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
        sigdelset(&set, signal);
    return set;
}

void block_relayed_signals() {
    const sigset_t signals = relayed_signals();
    sigprocmask(SIG_BLOCK, &signals, nullptr);
}

Fd watch_signals(const sigset_t& signals) {
    check(sigprocmask(SIG_BLOCK, &signals, nullptr), "cannot block signals");
    return checked_fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch signals");
}

int read_signal(int fd) {
    // A SIGCONT discards pending stop signals, so one that poll reported may be gone: 0 then.
    signalfd_siginfo info{};
    if (read(fd, &info, sizeof info) < 0 && errno != EAGAIN) fail_errno("cannot read a signal");
    return static_cast<int>(info.ssi_signo);
}

void raise_default(int signal) {
    const sigset_t only = signal_set({signal});
    sigset_t previous;
    (void)std::signal(signal, SIG_DFL);
    kill(getpid(), signal);
    sigprocmask(SIG_UNBLOCK, &only, &previous);
    sigprocmask(SIG_SETMASK, &previous, nullptr);
}

void reset_signals() {
    for (int signal = 1; signal < NSIG; ++signal) (void)std::signal(signal, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

} // namespace sys
