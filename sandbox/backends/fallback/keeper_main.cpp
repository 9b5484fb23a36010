// The keeper program. See fallback_backend.hpp.
//
//     keeper          in a PID namespace, which ends with it
//     keeper reap     without one
//     keeper probe    only prints its PID namespace
#include "sandbox/backends/fallback/fallback_backend.hpp"
#include "sandbox/backends/fallback/translation.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/process_tree.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

int keep() {
    sys::close_others({keeper_socket});
    sys::check(fcntl(keeper_socket, F_SETFD, FD_CLOEXEC), "this program is for agent-sandbox's use only");
    const std::string pid_namespace = own_pid_namespace();
    sys::Fd mounts = sys::open_file("/proc/self/ns/mnt", O_RDONLY);
    sys::forbid_tracing(); // we run under no system call filter
    sys::check(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphans");
    sys::block_relayed_signals();
    sys::send_message(keeper_socket, pid_namespace, {sys::open_file("/", O_PATH).get(), mounts.get()});
    mounts.close();

    auto message = sys::receive_message(keeper_socket);
    if (!message) return 0;
    const auto request = sys::decode<KeeperRequest>(message->bytes);
    std::map<int, int> inherited;
    Command command{[&] {
                        sys::renumber_descriptors(inherited);
                        return exec_command(request.invocation);
                    },
                    {}};
    for (const int number : request.numbers)
        inherited[number] =
            command.inherited.emplace_back(message->fds.at(command.inherited.size()).release());
    // The outer process is not our parent, and may be outside our PID namespace. kill(0) reaches it, through
    // our process group.
    const auto status = start_and_relay(keeper_socket, 0, request.confinement, command, sys::signal_set({}),
                                        PipedOutputs(request.confinement.staging_directory));
    if (status) report_end(keeper_socket, *status);
    return 0;
}

// Without a PID namespace, this process kills all that is left when the keeper or the launcher has gone. It
// leaves their process group, which may be killed whole. Orphans become its children, so it is done when it
// has none.
int reap() {
    sys::check(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphans");
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    const pid_t keeper = sys::fork_child(keep);
    setpgid(0, 0);
    sys::silence_stdio();
    for (std::array<pollfd, 2> watched{{{keeper_socket, POLLRDHUP, 0}, {children.get(), POLLIN, 0}}};
         watched[0].revents == 0 && waitpid(keeper, nullptr, WNOHANG) == 0; sys::read_signal(children.get()))
        poll(watched.data(), watched.size(), -1);
    while (waitpid(-1, nullptr, WNOHANG) >= 0)
        for (const pid_t child : sys::own_children()) kill(child, SIGKILL);
    return 0;
}

} // namespace
} // namespace sandbox

int main(int argc, char** argv) {
    return sys::guarded([&] {
        if (argc == 1) return sandbox::keep();
        if (argv[1] == std::string_view("reap")) return sandbox::reap();
        sys::write_all(STDOUT_FILENO, sandbox::own_pid_namespace());
        return 0;
    });
}
