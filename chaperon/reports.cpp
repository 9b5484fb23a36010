// The commands that only report, and show nothing that needs unmasking.
#include "chaperon/commands.hpp"
#include "chaperon/query.hpp"
#include "chaperon/scope.hpp"

namespace chaperon {

int sinfo(const Caller& caller) { return Query(caller).client().run(); }

int sstat(const Caller& caller) {
    const Query query(caller);
    sys::Strings jobs = query.operands;
    for (const auto& option : query.options.all())
        if (option.name == "jobs") jobs.push_back(option.value.value_or(""));
    Client client = query.client();
    if (jobs.empty()) return client.run();
    return Scope::with_jobs(caller, sys::join(jobs, ","), [&](Scope& scope) {
        client.add({"--jobs=" + scope.select(sys::join(jobs, ","))});
        return scope.deliver(caller, client.capture());
    });
}

int sprio(const Caller& caller) {
    Query query(caller);
    const auto jobs = query.take_value("jobs");
    query.refuse_operands();
    Client client = query.client();
    return Scope::with_queue(caller, [&](Scope& scope) {
        client.add({"--jobs=" + scope.select(jobs)});
        const Client::Output output = client.capture();
        if (jobs || !output.out.starts_with("Unable to find jobs")) return scope.deliver(caller, output);
        // The caller named no job, and expects an empty table.
        Client empty = query.client();
        empty.add({"--partition=" + sys::random_token()});
        return empty.run();
    });
}

int sshare(const Caller& caller) {
    const Query query(caller);
    query.require_self("users");
    Client client = query.client();
    if (!query.options.has("users")) client.add({"--users=" + caller.context.account.name});
    return client.run();
}

int sdiag(const Caller& caller) {
    const Client::Output output = Query(caller).client().capture();
    std::string shown;
    bool by_user = false;
    for (const auto& line : sys::lines(output.out)) {
        if (!line.starts_with('\t')) by_user = line.find("by user") != std::string::npos;
        const sys::Strings words = sys::words(line);
        if (!by_user || !line.starts_with('\t') || (!words.empty() && caller.context.is_self(words[0])))
            shown += line + "\n";
    }
    caller.print(shown);
    caller.print_error(output.err);
    return output.status;
}

} // namespace chaperon
