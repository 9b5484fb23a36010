#include "chaperon/commands.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/query.hpp"
#include "chaperon/scope.hpp"

#include <unistd.h>

namespace chaperon {

// The real scancel always gets job ids, and its filters can only narrow those.
int scancel(const Caller& caller) {
    const Query query(caller);
    query.require_self("user");
    const auto is_given = [&](const std::string& name) { return query.options.has(name); };
    const bool filtered = std::ranges::any_of(
        sys::words("account me name nodelist partition qos reservation state user wckey"), is_given);
    if (query.operands.empty() && !filtered)
        throw SlurmError("scancel: error: No job identification provided\n");

    Scope scope = Scope::of_queue(caller);
    Client client = query.client();
    if (query.operands.empty()) client.add({"--quiet"}); // about the jobs that the filters leave out
    client.add(split_references(
        query.operands.empty() ? scope.select({}) : scope.require(caller, sys::join(query.operands, ","))));
    if (!query.options.has("interactive")) return scope.deliver(caller, client.capture());
    client.program.fds[STDIN_FILENO] = caller.stdio[STDIN_FILENO].get();
    return client.run();
}

} // namespace chaperon
