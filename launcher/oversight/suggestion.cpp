// `agent-sandbox log --denied --suggest`.
#include "host/this_host.hpp"
#include "launcher/oversight/commands.hpp"
#include "launcher/oversight/trail.hpp"
#include "policy/config/config.hpp"
#include "policy/config/render.hpp"
#include "policy/network/closed_hosts.hpp"
#include "policy/plan/live_grants.hpp"
#include "sys/fd.hpp"
#include "sys/file.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace oversight {
namespace {

constexpr size_t max_entries = 200;

Record session_start_in(const std::vector<Record>& records, const Selection& selection) {
    const std::string here =
        sys::printable(selection.project.empty() ? sys::current_directory() : selection.project);
    const auto found = std::ranges::find_if(records.rbegin(), records.rend(), [&](const Record& it) {
        return !selection.session.empty() || (it.event == "session_start" && sys::within(here, it.project));
    });
    if (found == records.rend())
        sys::fail("the audit trail has no such session; name one that `agent-sandbox log` shows");
    return *found;
}

// None unless the record is about a host or a path. A network denial's text starts with the destination.
std::optional<policy::Target> target_of(const Record& record) try {
    if (record.event == "network_denial") {
        const std::string destination = sys::before(record.text, ' ');
        return policy::host_target(destination.starts_with(record.subject) ? destination : record.subject);
    }
    if (record.event != "request_denial") return std::nullopt;
    if (!record.subject.starts_with('/')) return policy::host_target(record.subject);
    return policy::path_target({record.subject}, record.text.starts_with("write "));
} catch (const sys::Error&) {
    return std::nullopt;
}

// Tries each grant in turn, on the project's config as it is now.
class Suggestion {
public:
    explicit Suggestion(const std::string& project) {
        sys::Strings warnings;
        session_ = policy::load_session(host_, host::this_installation(), {project}, warnings);
        rules_ = policy::rules_of(session_, host_,
                                  policy::make_plan(session_, host_, host::this_installation(), inputs_));
    }

    void add(const Record& record) {
        const auto target = target_of(record);
        // A resolver that gets no answer tries the name again with each domain of its search list.
        const auto is_retry_of = [&](const std::string& name) {
            return record.subject.starts_with(name + ".");
        };
        if (record.event == "network_denial" && std::ranges::any_of(names_, is_retry_of)) return;
        if (record.event == "network_denial" && names_.size() < max_entries) names_.insert(record.subject);
        if (seen_.size() >= max_entries || !seen_.insert(target ? target->describe() : record.text).second)
            return;
        const std::string refusal =
            target ? sys::error_of([&] { grant(*target, record.text.ends_with(policy::ClosedHosts::rule)); })
                   : record.text;
        if (!refusal.empty()) left_out.push_back(sys::printable(refusal));
    }

    std::map<std::string_view, std::map<std::string, std::string>> lists; // each entry with its comment
    sys::Strings left_out;

private:
    // The rules alone do not tell that a name leads to one of the sandbox's own hosts.
    void grant(const policy::Target& target, bool is_closed_host) {
        if (policy::is_granted(rules_, target) && !is_closed_host) return;
        std::string comment;
        if (target.is_host) {
            comment = target.text.starts_with('@')
                          ? ""
                          : sys::cat("blocked by ",
                                     is_closed_host ? policy::ClosedHosts::rule
                                                    : policy::explain_host(rules_, target.text).rule.text);
            policy::grant_host(session_, rules_, target);
        } else {
            policy::Session trial = session_;
            const policy::Plan plan = policy::grant_path(trial, target, host_, inputs_);
            comment = sys::join(policy::notes_on(target, policy::rules_of(trial, host_, plan), host_), "; ");
        }
        lists[target.key().name][sys::replace_all(target.text, "$", "$$")] = sys::printable(comment);
    }

    host::ThisHost host_;
    policy::PlanInputs inputs_{.is_step = false};
    policy::Session session_;
    policy::Rules rules_;
    std::set<std::string> seen_, names_;
};

} // namespace

int print_suggestion(const Selection& selection) {
    const std::vector<Record> records = Trail(selection.session).read();
    const Record start = session_start_in(records, selection);
    Suggestion suggestion(start.project);
    for (const auto& record : records)
        if (record.session == start.session && record.event.ends_with("_denial")) suggestion.add(record);

    sys::Json json{{"session", start.session},
                   {"match", {policy::match_for(start.project)}},
                   {"left_out", suggestion.left_out}};
    std::string text = sys::cat("# What session ", sys::printable(start.session),
                                " was denied. The agent chose these: keep only those that you trust.\n",
                                "match = [", policy::toml_string(policy::match_for(start.project)), "]\n");
    for (const auto& [key, entries] : suggestion.lists) {
        text += sys::cat(key, " = [\n");
        for (const auto& [entry, comment] : entries) {
            text += sys::cat("    ", policy::toml_string(entry), ",", comment.empty() ? "" : " # ", comment,
                             "\n");
            json[std::string(key)].push_back(entry);
        }
        text += "]\n";
    }
    for (const auto& line : suggestion.left_out) text += sys::cat("# No grant helps: ", line, "\n");
    sys::write_all(STDOUT_FILENO, selection.json ? sys::to_text(json, 2) : text);
    return 0;
}

} // namespace oversight
