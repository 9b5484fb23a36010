#include "chaperon/commands/query.hpp"

#include "chaperon/failure.hpp"
#include "chaperon/request/cluster.hpp"

namespace chaperon {

Query::Query(const Caller& from) : caller(from), options(from.request.command) {
    options.read_variables(caller.request.environment);
    operands = options.parse(without_sluids(caller, caller.request.arguments));
    require_own_cluster(caller, options);
}

Client Query::client() const {
    Client client(caller, caller.request.command, options.words());
    client.set(options.variables());
    for (const auto& option : options.all())
        if (option.treatment == Treatment::handled && sys::is_one_of(option.name, "json yaml"))
            client.add({Option{"json", option.value}.word()});
    return client;
}

void Query::require_self(std::string_view option) const {
    for (const auto& given : options.all())
        if (given.name == option && !caller.context.is_self(given.value.value_or("")))
            deny(given.word(), " is not allowed: other users are not shown; name yourself, or leave it out");
}

std::optional<std::string> Query::take_value(std::string_view option) {
    if (!options.has(option) || operands.empty()) return options.value(option);
    std::string value = operands[0];
    operands.erase(operands.begin());
    return value;
}

void Query::refuse_operands() const {
    if (!operands.empty())
        throw SlurmError(
            sys::cat(caller.request.command, ": error: Unrecognized option: ", operands[0], "\n"));
}

} // namespace chaperon
