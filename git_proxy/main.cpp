// The git proxy: accepts the stubs' connections, and has each served by a process of its own.
#include "audit/recorder.hpp"
#include "git_proxy/requests.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <thread>

#include <sys/stat.h>
#include <sys/wait.h>

namespace git_proxy {
namespace {

// Later ones wait their turn. A server may lock out an account that logs in without pause.
constexpr size_t max_processes = 8;
constexpr std::chrono::milliseconds least_interval{50};

int listen() {
    umask(077);
    (void)std::signal(SIGPIPE, SIG_IGN);
    auto config =
        sys::decode<policy::GitProxyConfig>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the service's config"));
    audit::use_recorder(policy::service_recorder);
    audit::begin_session(config.session);
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    for (size_t processes = 0;;) {
        const auto ready =
            sys::wait_readable({policy::service_exit_socket, children.get(),
                                processes < max_processes ? policy::first_service_socket : -1});
        if (ready == 0) {
            const auto update = sys::receive_message(policy::service_exit_socket);
            if (!update) return 0;
            config = sys::decode<policy::GitProxyConfig>(sys::content_of(update->fds.at(0)));
        } else if (ready == 1) {
            sys::read_signal(children.get());
            while (waitpid(-1, nullptr, WNOHANG) > 0) --processes;
        } else if (const sys::Fd stub = sys::accept_from(policy::first_service_socket)) {
            sys::fork_child([&] {
                sys::close_others({stub.get(), policy::service_recorder});
                serve(config, stub.get());
                return 0;
            });
            ++processes;
            std::this_thread::sleep_for(least_interval);
        }
    }
}

} // namespace
} // namespace git_proxy

int main() { return sys::guarded(git_proxy::listen); }
