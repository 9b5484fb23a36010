#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/scope/scope.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

// Linux limits the size of a command line, and scancel compares each job with each id.
constexpr size_t max_ids = 10'000;

// With -v, scancel says that no job matches. It needs an id for that, and what it says of the id is dropped.
int cancel_nothing(const Query& query) {
    if (!query.options.has("verbose")) return 0;
    const std::string id = std::to_string(last_id);
    Client client = query.client();
    client.add({id});
    for (const auto& line : sys::lines(client.capture().err))
        if (!sys::includes(line, id)) query.caller.print_error(line + "\n");
    return 0;
}

} // namespace

// The real scancel always gets job ids, and its filters can only narrow those.
int scancel(const Caller& caller) {
    const Query query(caller);
    query.require_self("user");
    const auto cancel = [&](const Scope& scope, const sys::Strings& jobs) {
        Client client = query.client();
        client.add(jobs);
        if (!query.options.has("interactive")) return scope.deliver(caller, client.capture());
        client.program.fds[STDIN_FILENO] = caller.stdio[STDIN_FILENO].get();
        return client.run();
    };
    if (!query.operands.empty())
        return Scope::with_jobs(caller, sys::join(query.operands, ","), [&](Scope& scope) {
            return cancel(scope, split_references(scope.require(caller, sys::join(query.operands, ","))));
        });

    const auto is_given = [&](const std::string& name) { return query.options.has(name); };
    if (std::ranges::none_of(
            sys::words("account me name nodelist partition qos reservation state user wckey"), is_given))
        throw SlurmError("scancel: error: No job identification provided\n");
    const Scope scope = Scope::of_queue(caller);
    sys::Strings jobs = scope.unfinished();
    if (jobs.empty()) return cancel_nothing(query);
    int status = 0;
    for (auto first = jobs.begin(); first != jobs.end() && !WIFSIGNALED(status);) {
        const auto end = first + std::min<long>(max_ids, jobs.end() - first);
        if (const int result = cancel(scope, {std::exchange(first, end), end})) status = result;
    }
    return status;
}

} // namespace chaperon
