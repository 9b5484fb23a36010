#include "chaperon/scope/stored_texts.hpp"

#include "chaperon/failure.hpp"
#include "policy/model/variable_rules.hpp"
#include "policy/wire/job.hpp"

namespace chaperon {
namespace {

std::string submitted_script(const std::string& stored) {
    std::string script = stored;
    sys::error_of([&] { script = policy::unwrap_script(stored); }); // one from outside is not wrapped
    return script;
}

std::string submitted_environment(const std::string& stored, const policy::Policy& policy) {
    if (sys::trim(stored) == "NONE") return stored;
    sys::Environment environment;
    for (const auto& line : sys::lines(stored))
        environment.emplace(sys::before(line, '='), sys::after(line, '='));
    if (!policy::is_from_chaperon(environment))
        deny("--env-vars is not allowed for a job that was submitted outside the sandbox: its variables may "
             "hold "
             "secrets; name only jobs that were submitted here");
    environment = policy::job_from_variables(environment).environment;
    std::erase_if(environment, [&](const auto& it) {
        return policy::rule_for_variable(policy, it.first, it.second).blocked;
    });
    return sys::join(sys::to_entries(environment), "\n") + "\n";
}

} // namespace

// Each text has a title and a rule before it, and a newline after it.
std::string unmask_stored_texts(const std::string& output, const policy::Policy& policy, bool is_script,
                                bool with_headers) {
    const std::string rule = "\n" + std::string(80, '-') + "\n";
    const std::string_view start = is_script ? "Batch Script for " : "Environment used for ";
    std::vector<std::pair<std::string, std::string>> texts;
    for (const auto& piece : sys::split(output, start)) {
        if (const size_t end = piece.find('\n');
            end != std::string::npos && piece.substr(end).starts_with(rule))
            texts.emplace_back(sys::cat(start, piece.substr(0, end), rule), piece.substr(end + rule.size()));
        else if (!texts.empty())
            texts.back().second += sys::cat(start, piece);
    }
    std::string shown;
    for (auto& [header, text] : texts) {
        if (text.ends_with('\n')) text.pop_back();
        shown += sys::cat(with_headers ? header : "",
                          is_script ? submitted_script(text) : submitted_environment(text, policy), "\n");
    }
    return shown;
}

} // namespace chaperon
