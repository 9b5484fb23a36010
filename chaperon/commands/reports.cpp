// The commands that only report, and show nothing that needs unmasking.
#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/scope/report_rows.hpp"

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

// Some releases of sprio refuse a list of jobs, so unless the caller gives one it lists them all, and the
// rows are chosen here. A format of the caller's gets the job's id in front, between marks; the others start
// with it.
int sprio(const Caller& caller) {
    Query query(caller);
    const auto jobs = query.take_value("jobs");
    query.refuse_operands();
    Client client = query.client();
    return Scope::with_queue(caller, [&](Scope& scope) {
        if (jobs) {
            client.add({"--jobs=" + scope.select(jobs)});
            return scope.deliver(caller, client.capture());
        }
        const std::string mark = slurm::fresh_mark();
        if (const auto format = query.options.value("format"))
            client.add({sys::cat("--format=", mark, "%i", mark, *format)});
        Client::Output output = client.capture();
        output.out = rows_in_scope(output.out, scope, mark);
        return scope.deliver(caller, output);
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
    const Query query(caller);
    const Client::Output output = query.client().capture();
    std::string shown =
        query.is_structured() ? query.structured(output.out, only_user(caller.context.account.uid)) : "";
    bool by_user = false;
    for (const auto& line : sys::lines(query.is_structured() ? "" : output.out)) {
        if (!line.starts_with('\t')) by_user = sys::includes(line, "by user");
        const sys::Strings words = sys::words(line);
        if (!by_user || !line.starts_with('\t') || (!words.empty() && caller.context.is_self(words[0])))
            shown += line + "\n";
    }
    caller.print(shown);
    caller.print_error(output.err);
    return output.status;
}

} // namespace chaperon
