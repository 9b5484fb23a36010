// The chaperon: accepts the stubs' connections, and serves each in a process of its own.
#include "chaperon/commands.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/holder.hpp"
#include "policy/log.hpp"
#include "policy/this_host.hpp"
#include "sys/file.hpp"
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

std::string line(const Caller& caller, std::string_view message) {
    return sys::printable(sys::cat(caller.request.command, ": error: agent-sandbox: ", message)) + "\n";
}

Order order_for(const Caller& caller, const sys::Error& error) {
    if (error.code() == EPIPE) return {Order::Kind::exit, "", SIGPIPE};
    policy::log(policy::Level::error, error.what());
    return {Order::Kind::exit, line(caller, error.what()), W_EXITCODE(1, 0)};
}

Order outcome_of(const Caller& caller) {
    try {
        return {Order::Kind::exit, "", dispatch(caller)};
    } catch (const SlurmError& error) {
        return {Order::Kind::exit, error.what(), W_EXITCODE(error.status, 0)};
    } catch (const Denial& denial) {
        const bool is_excess = dynamic_cast<const Excess*>(&denial) != nullptr;
        policy::log(is_excess ? policy::Event::budget_denial : policy::Event::slurm_denial,
                    caller.request.command, sys::cat("denied: ", denial.what()));
        return {Order::Kind::exit, line(caller, denial.what()) + line(caller, reminder), W_EXITCODE(1, 0)};
    } catch (const sys::Error& error) {
        return order_for(caller, error);
    }
}

// The query writes to memory, so that a caller who does not read holds nobody up.
Order shared_outcome_of(Caller& caller, const Pace& pace, const std::string& key) {
    const Outcome outcome = pace.shared(key, [&] {
        std::vector<sys::Fd> stdio;
        for (const char* name : {"stdin", "stdout", "stderr"}) stdio.push_back(sys::memory_file(name, ""));
        std::swap(stdio, caller.stdio);
        const Order order = outcome_of(caller);
        std::swap(stdio, caller.stdio);
        return Outcome{order, sys::read_regular(stdio[STDOUT_FILENO], SIZE_MAX, "stdout"),
                       sys::read_regular(stdio[STDERR_FILENO], SIZE_MAX, "stderr")};
    });
    try {
        caller.print(outcome.out);
        caller.print_error(outcome.err);
    } catch (const sys::Error& error) {
        return order_for(caller, error);
    }
    return outcome.order;
}

Order answer(Caller& caller, const Pace& pace) {
    const Request& request = caller.request;
    const std::string key = query_key(request);
    policy::log(
        key.empty() ? policy::Event::slurm_change : policy::Event::slurm_query, request.command,
        sys::cat(request.command, " ", sys::shell_words(request.arguments), " (in ", request.directory, ")"));
    if (!key.empty()) return pace.caches() ? shared_outcome_of(caller, pace, key) : outcome_of(caller);
    pace.forget();
    Order last = outcome_of(caller);
    pace.forget();
    return last;
}

int serve(const Context& context, int socket) {
    close(policy::first_service_socket);
    close(policy::service_lifeline);
    try {
        Caller caller(context, socket);
        const Order last = answer(caller, *context.pace);
        policy::log(last.number == 0 ? policy::Level::debug : policy::Level::warn,
                    sys::describe_status(last.number));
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
    context.project_hash = hash_project(context.session.project); // here, since OpenSSL is slow to start
    context.pace = std::make_unique<Pace>(context.session.policy);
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
