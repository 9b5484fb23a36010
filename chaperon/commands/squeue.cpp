#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/commands/quick_queue.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/scope/queue_format.hpp"
#include "chaperon/scope/report_rows.hpp"

#include <ctime>

namespace chaperon {
namespace {

bool is_typed(const Options& options, std::string_view name) {
    return options.has(name) && !options.find(name)->from_variable;
}

// That of --format or --Format. A variable counts only where no option chooses a format.
std::optional<std::string> format_named(const Options& options, std::string_view name) {
    const auto chooses = [&](const std::string& option) { return is_typed(options, option); };
    if (!is_typed(options, name) && std::ranges::any_of(sys::words("format Format long start"), chooses))
        return std::nullopt;
    return options.value(name);
}

// With a MARK, each row starts as rows_in_scope needs.
void add_format(const Options& options, Client& client, QueueFormat& format, const std::string& mark) {
    for (const std::string name : {"format", "Format"}) {
        const auto value = format_named(options, name);
        if (!value) continue;
        std::string text = *value;
        if (!options.has("steps"))
            text = name == "format" ? format.rewrite_letters(text) : format.rewrite_names(text);
        if (!mark.empty() && sys::lower(text) != "%all")
            text.insert(0, name == "format" ? sys::cat(mark, "%i", mark)
                                            : sys::cat("jobid:1", mark, ",jobid:0", mark, ","));
        if (is_typed(options, name))
            client.add({sys::cat("--", name, "=", text)});
        else
            client.set({{name == "format" ? "SQUEUE_FORMAT" : "SQUEUE_FORMAT2", text}});
    }
}

bool shows_all_fields(const Options& options) {
    return sys::lower(format_named(options, "format").value_or("")) == "%all";
}

// Rows of %all have no room for a mark. QueueFormat can filter them, but only if no other option replaces
// that format.
bool can_filter_rows(const Options& options) {
    const auto is_given = [&](const std::string& name) { return options.has(name); };
    return !shows_all_fields(options) ||
           std::ranges::none_of(sys::words("Format long only-job-state start steps"), is_given);
}

bool asks_for_own_jobs(const Query& query) {
    std::optional<std::string> users;
    for (const auto& option : query.options.all())
        if (sys::is_one_of(option.name, "me users")) users = option.value;
    return !users || std::ranges::any_of(sys::split(*users, ','), [&](const std::string& user) {
        return query.caller.context.is_self(user);
    });
}

int show_queue(const Query& query, const std::optional<std::string>& jobs,
               const std::optional<std::string>& steps) {
    const Caller& caller = query.caller;
    if (const auto status = show_queue_quickly(query, jobs)) return *status;
    Scope scope = Scope::of_queue(caller);
    scope.remember(caller, jobs.value_or(""));
    Client client = query.client();
    if (!asks_for_own_jobs(query) && scope.is_large() && !jobs) scope = Scope(caller.context, {});
    const bool lists_all = scope.is_large() && split_references(jobs.value_or("")).empty() &&
                           asks_for_own_jobs(query) && can_filter_rows(query.options);
    if (!lists_all) client.add({"--jobs=" + scope.select(jobs)});
    if (query.options.has("steps"))
        client.add(
            {split_references(steps.value_or("")).empty() ? "--steps" : "--steps=" + scope.select(steps)});
    // Then the controller sends one user's jobs, and not the whole queue.
    if (!jobs && !query.options.has("users") && !query.options.has("me") &&
        !query.options.has("only-job-state"))
        client.add({"--me"});
    else if (lists_all && !query.options.has("only-job-state"))
        client.add({"--users=" + caller.context.account.name});
    QueueFormat format;
    const std::string mark = lists_all ? slurm::fresh_mark() : "";
    add_format(query.options, client, format, mark);

    Client::Output output = client.capture();
    const FileStyle style = file_style(caller, query.options.has("expand-patterns"));
    if (lists_all && !query.is_structured() && !shows_all_fields(query.options))
        output.out = rows_in_scope(output.out, scope, mark);
    output.out = query.is_structured() ? query.structured(output.out, unmask_jobs(scope, style))
                                       : format.finish(output.out, scope, style);
    return scope.deliver(caller, output);
}

} // namespace

int squeue(const Caller& caller) {
    Query query(caller);
    const auto jobs = query.take_value("jobs");
    const auto steps = query.take_value("steps");
    query.refuse_operands();
    const auto iterate = query.options.value("iterate");
    if (!iterate) return show_queue(query, jobs, steps);

    // Each round needs the scope afresh.
    const auto seconds = sys::to_number(*iterate).value_or(0);
    if (seconds == 0 || seconds > INT32_MAX / 1000)
        throw SlurmError(sys::cat("squeue: error: --iterate=", *iterate, "\n"));
    do {
        const std::time_t now = std::time(nullptr);
        if (!query.options.has("noheader") && !query.options.has("long") && !query.options.has("verbose"))
            caller.print(std::ctime(&now));
        if (const int status = show_queue(query, jobs, steps)) return status;
        caller.print("\n");
    } while (!sys::wait_readable({caller.socket()}, std::chrono::seconds(seconds)));
    return 0;
}

} // namespace chaperon
