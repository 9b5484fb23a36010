#include "sandbox/run/signal_relay.hpp"

#include "policy/wire/session_info.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr std::chrono::milliseconds moment{20};
// The front sends signal numbers, and this when it runs again after a stop.
constexpr int awake = 0;
// The tender sends the signal that has stopped the command, or its wait status with this added.
constexpr int ended = 1 << 16;

void enter(const Entrance& entrance) {
    const auto join = [&](Namespace which, int type) {
        sys::check(setns(entrance.namespaces.at(which).get(), type), "cannot enter the sandbox's namespaces");
    };
    join(user_namespace, CLONE_NEWUSER);
    join(mount_namespace, CLONE_NEWNS);
    if (entrance.confinement.private_ipc) join(ipc_namespace, CLONE_NEWIPC);
    if (entrance.confinement.capture == policy::Network::Capture::own_namespace)
        join(network_namespace, CLONE_NEWNET);
    join(pid_namespace, CLONE_NEWPID);
    for (const auto& fd : entrance.namespaces) close(fd.get());
    // Until the command has confined itself, others in the sandbox must not take it over.
    sys::forbid_tracing();
    sys::drop_capabilities();
}

class Tender {
public:
    Tender(int front, pid_t waker, pid_t command) : front_(front), waker_(waker), command_(command) {}

    std::optional<int> tend(const sys::Fd& children) {
        while (true) {
            // Something inside may continue the command, and then nobody else would wake the front.
            const bool rouse = front_asleep_ && !stopped_;
            if (rouse) kill(waker_, SIGCONT);
            if (ended_ && !rouse) return ended_;
            const auto ready =
                sys::wait_readable({children.get(), front_}, rouse ? std::optional(moment) : std::nullopt);
            if (ready == 0 && sys::read_signal(children.get()) != 0) watch_command();
            if (ready == 1 && !hear_front()) return std::nullopt;
        }
    }

private:
    void watch_command() {
        int status = 0;
        for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
            if (child != command_) continue;
            stopped_ = WIFSTOPPED(status);
            if (WIFEXITED(status) || WIFSIGNALED(status)) ended_ = status;
            if (stopped_ && !std::exchange(front_asleep_, true)) sys::send(front_, WSTOPSIG(status));
        }
    }

    // False if it has gone.
    bool hear_front() {
        const auto message = sys::receive_message(front_);
        if (!message) {
            if (!ended_) kill(command_, SIGKILL);
            return false;
        }
        const int signal = sys::decode<int>(message->bytes);
        if (signal == awake) {
            front_asleep_ = false;
            return true;
        }
        const sigset_t same = sys::signal_set({signal});
        const timespec patience{0, std::chrono::nanoseconds(moment).count()};
        const bool delivered =
            sigtimedwait(&same, nullptr, &patience) == signal && getpgid(command_) == getpgrp();
        if (!delivered && !ended_ && (signal != SIGCONT || stopped_)) kill(command_, signal);
        return true;
    }

    int front_;
    pid_t waker_, command_;
    bool stopped_ = false, front_asleep_ = false;
    std::optional<int> ended_;
};

int enter_and_tend(int front, const Entrance& entrance, const Command& command, const sigset_t& mask) {
    std::vector<int> kept = sys::numbers_of(entrance.namespaces);
    kept.push_back(front);
    sys::append(kept, command.inherited);
    sys::close_others(kept);
    sys::rename_process("tender"); // or pkill would make us a false witness
    enter(entrance);
    if (const auto status = start_and_tend(front, getppid(), entrance.confinement, command, mask))
        sys::exit_like(*status);
    return sys::failure_status;
}

} // namespace

std::optional<int> start_and_tend(int front, pid_t waker, const Confinement& confinement,
                                  const Command& command, const sigset_t& mask) {
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    const pid_t child = sys::fork_child([&] {
        close(front);
        confine(confinement);
        sigprocmask(SIG_SETMASK, &mask, nullptr);
        return command.body();
    });
    for (const int fd : command.inherited) close(fd);
    return Tender(front, waker, child).tend(children);
}

void report_end(int front, int status) { sys::send(front, ended + status); }

std::optional<int> stand_in(int tender, int signals, const Waiter& wait) {
    try {
        while (true) {
            if (wait({tender, signals}) == 1) {
                if (const int signal = sys::read_signal(signals))
                    sys::send(tender, signal == policy::stop_signal() ? SIGKILL : signal);
                continue;
            }
            const auto message = sys::receive_message(tender);
            if (!message) break;
            const int number = sys::decode<int>(message->bytes);
            if (number >= ended) return number - ended;
            sys::raise_default(number);
            sys::send(tender, awake);
        }
    } catch (const sys::Error& error) {
        if (error.code() != EPIPE && error.code() != ECONNRESET) throw;
        // Its last words may still be unread.
        if (const auto message = sys::receive_message(tender);
            message && sys::decode<int>(message->bytes) >= ended)
            return sys::decode<int>(message->bytes) - ended;
    }
    return std::nullopt;
}

// A shell inside takes the terminal, and cannot name the process group to which it should give it back.
void reclaim_terminal() {
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (const pid_t owner = tcgetpgrp(fd); owner > 0 && killpg(owner, 0) < 0 && errno == ESRCH)
            tcsetpgrp(fd, getpgrp());
}

int run_confined(const Entrance& entrance, const Command& command, const Waiter& wait) {
    sigset_t mask;
    sigprocmask(SIG_SETMASK, nullptr, &mask);
    (void)std::signal(SIGCHLD, SIG_DFL);
    const sys::Fd signals = sys::watch_signals(sys::relayed_signals());
    auto sockets = sys::socket_pair();
    const pid_t tender =
        sys::fork_child([&] { return enter_and_tend(sockets.second.get(), entrance, command, mask); });
    sockets.second.close();
    stand_in(sockets.first.get(), signals.get(), wait);
    const int status = sys::wait_for(tender);
    reclaim_terminal();
    return status;
}

} // namespace sandbox
