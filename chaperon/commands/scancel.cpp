#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/scope/scope.hpp"

#include <unistd.h>

namespace chaperon {

// The real scancel always gets job ids, and its filters can only narrow those.
int scancel(const Caller& caller) {
    const Query query(caller);
    query.require_self("user");
    const auto cancel = [&](const Scope& scope, const sys::Strings& jobs) {
        if (jobs.empty()) return 0;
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
    return cancel(scope, scope.unfinished());
}

} // namespace chaperon
