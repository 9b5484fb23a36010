#include "policy/plan/mounts/agent_settings.hpp"

#include "policy/model/secret_shapes.hpp"
#include "policy/model/variable_rules.hpp"
#include "policy/plan/mounts/secret_filter.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <utility>

#include <nlohmann/json.hpp>

namespace policy {
namespace {

using sys::Json;

// Claude Code keeps a table for each project, with its MCP servers and, in older versions, its prompts.
void drop_other_projects(Json& settings, const std::string& project) {
    if (!settings.contains("projects") || !settings["projects"].is_object()) return;
    Json& projects = settings["projects"];
    for (auto it = projects.begin(); it != projects.end();)
        it = it->is_object() && !sys::within(it.key(), project) ? projects.erase(it) : std::next(it);
}

// A value like ${TOKEN} only names a variable, which the environment's filter judges.
bool is_secret(const std::string& name, const Json& value, const Policy& policy) {
    if (!value.is_string()) return false;
    const auto& text = value.get_ref<const std::string&>();
    const VariableRule rule = rule_for_variable(policy, name, text);
    return rule.blocked && !rule.by_value && !text.starts_with('$') && !sys::includes(text, "${") &&
           !sys::includes(text, "{env:");
}

// Secrets are looked for in MCP servers, and in the variables that the agent sets for its commands.
void filter_json(Json& json, bool has_secrets, const Policy& policy, sys::Strings& known) {
    if (json.is_string() && has_secrets)
        json = without_secrets(json.get<std::string>(), Syntax::other, policy, known);
    if (!json.is_structured()) return;
    std::string previous; // in a list of arguments, the option that this one may be the value of
    for (const auto& item : json.items()) {
        Json& value = item.value();
        const std::string name = json.is_object() ? item.key() : previous;
        previous = value.is_string() && value.get<std::string>().starts_with("--")
                       ? value.get<std::string>().substr(2)
                       : "";
        const bool is_exempt = has_secrets && value.is_string() &&
                               rule_for_variable(policy, name, value.get<std::string>()).is_exempt;
        if (has_secrets && !name.empty() && is_secret(name, value, policy))
            value = "";
        else if (!is_exempt)
            filter_json(value, has_secrets || sys::is_one_of(name, "mcpServers mcp env"), policy, known);
    }
}

std::string filter_toml(const std::string& text, const Policy& policy, sys::Strings& known) {
    std::string result;
    std::string servers; // the lines of MCP servers' tables that are still to be filtered
    bool in_server = false;
    for (const auto& line : sys::lines(text)) {
        const bool names_server =
            sys::includes(line, "mcp_servers") || sys::includes(line, "shell_environment_policy");
        if (sys::trim(line).starts_with('[')) in_server = names_server;
        if (in_server || names_server)
            servers += line + "\n";
        else
            result += without_secrets(std::exchange(servers, ""), Syntax::other, policy, known) + line + "\n";
    }
    return result + without_secrets(servers, Syntax::other, policy, known);
}

} // namespace

std::string for_one_project(const std::string& text, const std::string& name, const Session& session,
                            sys::Strings& known) {
    if (name.ends_with(".toml")) return filter_toml(text, session.policy, known);
    if (!sys::includes(sys::leaf(name), ".json") ||
        (!sys::includes(text, "\"mcp") && !sys::includes(text, "\"env\"") &&
         !sys::includes(text, "\"projects\"")))
        return text;
    const auto before = sys::parse_object(text, true);
    if (!before) return without_secrets(text, Syntax::code, session.policy, known);
    Json after = *before;
    drop_other_projects(after, session.project);
    filter_json(after, false, session.policy, known);
    return after == *before ? text : sys::to_text(after, 2);
}

} // namespace policy
