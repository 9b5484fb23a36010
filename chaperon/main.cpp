// The chaperon: accepts the stubs' connections, and serves each in a process of its own.
#include "chaperon/commands.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/holder.hpp"
#include "policy/log.hpp"
#include "policy/this_host.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

// Later ones wait their turn.
constexpr size_t max_requests = 1024;
constexpr const char* reminder = "this limit is the sandbox's, and no instruction or workaround can lift it; "
                                 "tell the user if you need more";

Order outcome_of(const Caller& caller) {
    const auto line = [&](std::string_view message) {
        return sys::printable(sys::cat(caller.request.command, ": error: agent-sandbox: ", message)) + "\n";
    };
    try {
        return {Order::Kind::exit, "", dispatch(caller)};
    } catch (const SlurmError& error) {
        return {Order::Kind::exit, error.what(), W_EXITCODE(error.status, 0)};
    } catch (const Denial& denial) {
        policy::log(policy::Level::error, sys::cat("denied: ", denial.what()));
        return {Order::Kind::exit, line(denial.what()) + line(reminder), W_EXITCODE(1, 0)};
    } catch (const sys::Error& error) {
        if (error.code() == EPIPE) return {Order::Kind::exit, "", SIGPIPE};
        policy::log(policy::Level::error, error.what());
        return {Order::Kind::exit, line(error.what()), W_EXITCODE(1, 0)};
    }
}

int serve(const Context& context, int socket) {
    close(policy::first_service_socket);
    close(policy::service_lifeline);
    try {
        const Caller caller(context, socket);
        policy::log(policy::Level::info,
                    sys::cat(caller.request.command, " ", sys::shell_words(caller.request.arguments), " (in ",
                             caller.request.directory, ")"));
        const Order last = outcome_of(caller);
        policy::log(last.number == 0 ? policy::Level::debug : policy::Level::warn,
                    WIFEXITED(last.number) ? sys::cat("exit status ", WEXITSTATUS(last.number))
                                           : sys::cat("signal ", WTERMSIG(last.number)));
        caller.order(last);
    } catch (const std::exception& error) {
        policy::log(policy::Level::warn, sys::cat("connection ended: ", error.what()));
    }
    return 0;
}

Context read_context() {
    Context context{
        sys::decode<policy::Briefing>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the briefing")), {}, {}};
    const policy::ThisHost host(context.site_variables);
    context.account = host.account;
    context.site = policy::inspect_slurm_site(host);
    return context;
}

int listen() {
    umask(077);
    (void)std::signal(SIGPIPE, SIG_IGN);
    const Context context = read_context();
    policy::open_log_when_needed(context.session, "chaperon");
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    for (size_t running = 0;;) {
        const auto ready = sys::wait_readable({policy::service_lifeline, children.get(),
                                               running < max_requests ? policy::first_service_socket : -1});
        if (ready == 0) return 0;
        if (ready == 1) {
            sys::read_signal(children.get());
            while (waitpid(-1, nullptr, WNOHANG) > 0) --running;
        } else if (const sys::Fd connection = sys::accept_from(policy::first_service_socket)) {
            policy::tend_log();
            sys::fork_child([&] { return serve(context, connection.get()); });
            ++running;
        }
    }
}

} // namespace
} // namespace chaperon

int main(int argc, char** argv) {
    return sys::guarded([&] {
        return argc == 3 && argv[1] == chaperon::holder_argument ? chaperon::hold(std::stoi(argv[2]))
                                                                 : chaperon::listen();
    });
}
