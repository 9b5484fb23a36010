#include "sandbox/run/signal_relay.hpp"

#include "policy/wire/session_info.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr std::chrono::milliseconds signal_wait{20};
// The outer process sends signal numbers, and this when it runs again after a stop.
constexpr int resumed = 0;
// The relay sends the signal that has stopped the command, or its wait status with this added.
constexpr int ended = 1 << 16;

void enter(const JoinInfo& join_info) {
    const auto join = [&](Namespace which, int type) {
        sys::check(setns(join_info.namespaces.at(which).get(), type),
                   "cannot enter the sandbox's namespaces");
    };
    join(user_namespace, CLONE_NEWUSER);
    join(mount_namespace, CLONE_NEWNS);
    if (join_info.confinement.private_ipc) join(ipc_namespace, CLONE_NEWIPC);
    if (join_info.confinement.capture == policy::Network::Capture::own_namespace)
        join(network_namespace, CLONE_NEWNET);
    join(pid_namespace, CLONE_NEWPID);
    for (const auto& fd : join_info.namespaces) close(fd.get());
    // Otherwise a process in the sandbox could trace the command before that has confined itself.
    sys::forbid_tracing();
    sys::drop_capabilities();
}

class SignalRelay {
public:
    SignalRelay(int outer, pid_t outer_id, pid_t command)
        : outer_(outer), outer_id_(outer_id), command_(command) {}

    std::optional<int> run(const sys::Fd& children, const PipedOutputs& outputs) {
        std::vector watched{children.get(), outer_};
        sys::append(watched, outputs.watched());
        while (true) {
            outputs.copy();
            // Something inside may continue the command, and then nobody else would wake the outer process.
            const bool must_wake = outer_stopped_ && !stopped_;
            if (must_wake) kill(outer_id_, SIGCONT);
            if (ended_ && !must_wake) return ended_;
            const auto ready =
                sys::wait_readable(watched, must_wake ? std::optional(signal_wait) : std::nullopt);
            if (ready == 0 && sys::read_signal(children.get()) != 0) watch_command();
            if (ready == 1 && !read_outer()) return std::nullopt;
        }
    }

private:
    void watch_command() {
        int status = 0;
        for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
            if (child != command_) continue;
            stopped_ = WIFSTOPPED(status);
            if (WIFEXITED(status) || WIFSIGNALED(status)) ended_ = status;
            if (stopped_ && !std::exchange(outer_stopped_, true)) sys::send(outer_, WSTOPSIG(status));
        }
    }

    // False if it has gone.
    bool read_outer() {
        const auto message = sys::receive_message(outer_);
        if (!message) {
            if (!ended_) kill(command_, SIGKILL);
            return false;
        }
        const int signal = sys::decode<int>(message->bytes);
        if (signal == resumed) {
            outer_stopped_ = false;
            return true;
        }
        const sigset_t same = sys::signal_set({signal});
        const timespec timeout{0, std::chrono::nanoseconds(signal_wait).count()};
        const bool delivered =
            sigtimedwait(&same, nullptr, &timeout) == signal && getpgid(command_) == getpgrp();
        if (!delivered && !ended_ && (signal != SIGCONT || stopped_)) kill(command_, signal);
        return true;
    }

    int outer_;
    pid_t outer_id_, command_;
    bool stopped_ = false, outer_stopped_ = false;
    std::optional<int> ended_;
};

int enter_and_relay(int outer, const JoinInfo& join_info, const Command& command, const sigset_t& mask) {
    std::vector<int> kept = sys::numbers_of(join_info.namespaces);
    kept.push_back(outer);
    sys::append(kept, command.inherited);
    sys::close_others(kept);
    // Rename this process. Otherwise `pkill agent-sandbox` hits it too, so it assumes that the command got
    // the signal and does not pass it on.
    sys::rename_process("signal-relay");
    PipedOutputs outputs(join_info.confinement.staging_directory);
    enter(join_info);
    if (const auto status =
            start_and_relay(outer, getppid(), join_info.confinement, command, mask, std::move(outputs)))
        sys::exit_like(*status);
    return sys::failure_status;
}

// A channel must stop with its launch, or it would take that for a crash and launch again. Only a channel's
// launch has this signal for its parent's death. The name tells the channel from a process that has adopted
// us since.
void stop_channel() {
    const pid_t parent = getppid();
    if (int signal = 0; prctl(PR_GET_PDEATHSIG, &signal) == 0 && signal == policy::stop_signal() &&
                        sys::read_if_able(sys::cat("/proc/", parent, "/comm")) == "agent-sandbox\n")
        kill(parent, signal);
}

} // namespace

std::optional<int> start_and_relay(int outer, pid_t outer_id, const Confinement& confinement,
                                   const Command& command, const sigset_t& mask, PipedOutputs outputs) {
    if (confinement.has_file_rules()) outputs = {};
    outputs.make_pipes();
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    const pid_t child = sys::fork_child([&] {
        close(outer);
        outputs.take();
        confine(confinement);
        sigprocmask(SIG_SETMASK, &mask, nullptr);
        return command.body();
    });
    for (const int fd : command.inherited) close(fd);
    return SignalRelay(outer, outer_id, child).run(children, outputs);
}

void report_end(int outer, int status) { sys::send(outer, ended + status); }

std::optional<int> forward_signals(int relay, int signals, const Waiter& wait) {
    try {
        while (true) {
            if (wait({relay, signals}) == 1) {
                const int signal = sys::read_signal(signals);
                if (signal == policy::stop_signal()) stop_channel();
                if (signal != 0) sys::send(relay, signal == policy::stop_signal() ? SIGKILL : signal);
                continue;
            }
            const auto message = sys::receive_message(relay);
            if (!message) break;
            const int number = sys::decode<int>(message->bytes);
            if (number >= ended) return number - ended;
            sys::raise_default(number);
            sys::send(relay, resumed);
        }
    } catch (const sys::Error& error) {
        if (error.code() != EPIPE && error.code() != ECONNRESET) throw;
        // The relay's last message may still be unread.
        if (const auto message = sys::receive_message(relay);
            message && sys::decode<int>(message->bytes) >= ended)
            return sys::decode<int>(message->bytes) - ended;
    }
    return std::nullopt;
}

// A shell inside takes the terminal's foreground. It cannot give that back, since our process group has no id
// in its PID namespace.
void reclaim_terminal() {
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (const pid_t owner = tcgetpgrp(fd); owner > 0 && killpg(owner, 0) < 0 && errno == ESRCH)
            tcsetpgrp(fd, getpgrp());
}

int run_confined(const JoinInfo& join_info, const Command& command, const Waiter& wait) {
    sigset_t mask;
    sigprocmask(SIG_SETMASK, nullptr, &mask);
    (void)std::signal(SIGCHLD, SIG_DFL);
    const sys::Fd signals = sys::watch_signals(sys::relayed_signals());
    const sys::Child relay =
        sys::fork_connected([&](int outer) { return enter_and_relay(outer, join_info, command, mask); });
    forward_signals(relay.socket.get(), signals.get(), wait);
    const int status = sys::wait_for(relay.process);
    reclaim_terminal();
    return status;
}

} // namespace sandbox
