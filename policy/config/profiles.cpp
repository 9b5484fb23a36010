#include "policy/config/profiles.hpp"

#include "policy/model/variable_rules.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr size_t max_instructions_size = 16U << 10;

bool is_quiet_about(const Policy& policy, const std::string& agent) {
    const sys::Strings quiet = policy.texts("suppress_agent_warnings");
    return sys::contains(quiet, agent) || sys::contains(quiet, "all");
}

bool is_program(const host::Host& host, const std::string& path) try {
    return host.resolve(path).is_program();
} catch (const sys::Error&) {
    return false;
}

std::string find_on_path(const host::Host& host, const std::string& name) {
    for (const auto& directory : sys::split(sys::lookup(host.environment, "PATH"), ':'))
        if (const std::string path = sys::tidy(sys::under(directory, name));
            directory.starts_with('/') && is_program(host, path))
            return path;
    return {};
}

// Nothing is made in the home directory for an agent that the user does not have.
void drop_missing_state(const host::Host& host, const std::string& home, Layer& layer) {
    for (auto& assignment : layer.assignments)
        if (assignment.setting->name == "home_writable" || assignment.setting->name == "agent_state_files")
            std::erase_if(assignment.values, [&](const Value& value) {
                return !host.resolve(sys::under(home, value.text)).exists();
            });
}

void complete(Profile& profile, const host::Host& host, const Session& session, const std::string& name,
              const std::string& command) {
    Agent& agent = profile.layer.agent ? *profile.layer.agent : profile.layer.agent.emplace();
    const bool launched = sys::leaf(command) == name;
    agent.name = name;
    if (!launched || command == name)
        agent.program = find_on_path(host, name);
    else if (command.starts_with('/') && is_program(host, command))
        agent.program = sys::tidy(command);
    if (!agent.program.empty()) agent.node = find_on_path(host, "node");
    if (agent.program.empty() && !launched) drop_missing_state(host, session.home, profile.layer);
    agent.instructions =
        host.read(sys::cat(sys::parent(profile.path), "/", name, ".md"), max_instructions_size).value_or("");
    for (const auto& assignment : profile.layer.assignments)
        if (assignment.setting->name == "agent_login_files")
            for (const auto& value : assignment.values) agent.login_files.push_back(value.text);
    for (auto& arguments : agent.arguments)
        for (auto& word : arguments.words) word = sys::replace_all(word, "{project}", session.project);
}

} // namespace

std::vector<Profile> find_profiles(const host::Host& host, const host::Installation& installation,
                                   const Session& session, const std::string& command,
                                   sys::Strings& warnings) {
    // Of several files with one name, that of the first directory is used.
    std::map<std::string, std::string> paths;
    for (const auto& directory :
         {session.config_directory + "/agents", host.admin_directory + "/agents", installation.profiles})
        for (const auto& file : host.list(directory)) paths.emplace(file, sys::under(directory, file));

    Values wanted = session.policy.list("enabled_agents");
    const std::string launched = sys::leaf(command);
    if (paths.contains(launched + ".toml") &&
        std::ranges::find(wanted, launched, &Value::text) == wanted.end())
        wanted.push_back({launched, ""});
    std::vector<Profile> profiles;
    for (const auto& name : wanted) {
        const auto found = paths.find(name.text + ".toml");
        if (auto layer = found == paths.end() ? std::nullopt : read_layer(host, found->second)) {
            complete(profiles.emplace_back(Profile{found->second, std::move(*layer)}), host, session,
                     name.text, command);
        } else if (!is_quiet_about(session.policy, name.text)) {
            warnings.push_back(sys::cat(reason_of("enabled_agents", name), ": there is no profile for ",
                                        name.text, "; write ", session.config_directory, "/agents/",
                                        name.text, ".toml"));
        }
    }
    return profiles;
}

const Agent* launched_agent(const Session& session, const std::string& command) {
    const auto found = std::ranges::find(session.agents, sys::leaf(command), &Agent::name);
    return found == session.agents.end() ? nullptr : &*found;
}

void warn_without_login(const host::Host& host, const Session& session, const Agent& agent,
                        sys::Strings& warnings) {
    if ((agent.login_files.empty() && agent.login_variables.empty()) ||
        is_quiet_about(session.policy, agent.name))
        return;
    sys::Strings blocked;
    for (const auto& name : agent.login_variables) {
        const auto sets_it = [&](const Value& value) {
            return value.text.starts_with(name + "=") && value.text != name + "=";
        };
        if (std::ranges::any_of(session.policy.list("sandbox_env"), sets_it)) return;
        if (session.policy.credential_in(name) != nullptr) return;
        if (sys::lookup(host.environment, name).empty()) continue;
        const VariableRule rule = rule_for_variable(session.policy, name);
        if (!rule.blocked) return;
        blocked.push_back(sys::cat("$", name, " is blocked by ", rule.reason));
    }
    for (const auto& name : agent.login_files) {
        const host::Route route = host.resolve(sys::under(session.home, name));
        const auto hides_it = [&](const std::string& path) {
            return sys::within(route.path, host.resolve(path).path);
        };
        if (!route.is_file()) continue;
        if (std::ranges::none_of(session.policy.texts("blocked_files"), hides_it) &&
            std::ranges::none_of(session.policy.texts("extra_blocked_paths"), hides_it))
            return;
        blocked.push_back(route.path + " is blocked");
    }
    sys::Strings ways;
    if (!agent.login_files.empty()) ways.emplace_back("log in when it asks");
    if (!agent.login_variables.empty()) ways.push_back("set $" + agent.login_variables[0]);
    warnings.push_back(sys::cat(agent.name, " has no login that the sandbox can use",
                                blocked.empty() ? "" : ": ", sys::join(blocked, ", "), "; ",
                                sys::join(ways, ", or "), " (suppress_agent_warnings silences this)"));
}

} // namespace policy
