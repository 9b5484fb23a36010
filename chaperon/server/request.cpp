#include "chaperon/server/request.hpp"

#include "audit/log.hpp"
#include "chaperon/commands/commands.hpp"
#include "chaperon/failure.hpp"
#include "sys/process.hpp"

#include <csignal>

#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

constexpr const char* reminder =
    "this limit is the sandbox's, so do not work around it; tell the user if you need more";

Instruction instruction_for(const Caller& caller, const sys::Error& error) {
    if (error.code() == EPIPE) return {Instruction::Kind::exit, "", SIGPIPE};
    audit::log(audit::Level::error, error.what());
    return {Instruction::Kind::exit, caller.message("error", error.what()), W_EXITCODE(1, 0)};
}

Instruction outcome_of(const Caller& caller) try {
    return {Instruction::Kind::exit, "", dispatch(caller)};
} catch (const SlurmError& error) {
    return {Instruction::Kind::exit, error.what(), W_EXITCODE(error.status, 0)};
} catch (const Denial& denial) {
    const bool is_budget = dynamic_cast<const BudgetDenial*>(&denial) != nullptr;
    audit::log(is_budget ? audit::Event::budget_denial : audit::Event::slurm_denial, caller.request.command,
               sys::cat("denied: ", denial.what()));
    return {Instruction::Kind::exit,
            caller.message("error", denial.what()) +
                (caller.context.by_hand ? "" : caller.message("error", reminder)),
            W_EXITCODE(1, 0)};
} catch (const sys::Error& error) {
    return instruction_for(caller, error);
}

// The query writes to memory, so that a caller who does not read holds nobody up.
Instruction shared_outcome_of(Caller& caller, const std::string& key) {
    const Outcome outcome = caller.context.query_cache.get(key, [&] {
        std::vector<sys::Fd> stdio;
        for (const char* name : {"stdin", "stdout", "stderr"}) stdio.push_back(sys::memory_file(name, ""));
        std::swap(stdio, caller.stdio);
        const Instruction instruction = outcome_of(caller);
        std::swap(stdio, caller.stdio);
        return Outcome{instruction, sys::content_of(stdio[STDOUT_FILENO]),
                       sys::content_of(stdio[STDERR_FILENO])};
    });
    try {
        caller.print(outcome.out);
        caller.print_error(outcome.err);
    } catch (const sys::Error& error) {
        return instruction_for(caller, error);
    }
    return outcome.instruction;
}

Instruction answer(Caller& caller) {
    const QueryCache& cache = caller.context.query_cache;
    const Request& request = caller.request;
    const std::string key = query_key(request);
    audit::log(
        key.empty() ? audit::Event::slurm_change : audit::Event::slurm_query, request.command,
        sys::cat(request.command, " ", sys::shell_words(request.arguments), " (in ", request.directory, ")"));
    if (!key.empty()) return cache.is_enabled() ? shared_outcome_of(caller, key) : outcome_of(caller);
    cache.clear();
    Instruction last = outcome_of(caller);
    cache.clear();
    return last;
}

} // namespace

void serve(const Context& context, int socket) try {
    Caller caller(context, socket);
    const Instruction last = answer(caller);
    audit::log(last.number == 0 ? audit::Level::debug : audit::Level::warn,
               sys::describe_status(last.number));
    caller.instruct(last);
} catch (const std::exception& error) {
    audit::log(audit::Level::warn, sys::cat("connection ended: ", error.what()));
}

} // namespace chaperon
