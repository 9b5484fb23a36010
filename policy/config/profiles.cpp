#include "policy/config/profiles.hpp"

#include "policy/config/conversation_names.hpp"
#include "policy/model/variable_rules.hpp"
#include "sys/error.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <utility>

namespace policy {
namespace {

constexpr size_t max_instructions_size = 16U << 10, max_settings_size = 64U << 20;

bool is_quiet_about(const Policy& policy, const std::string& agent) {
    const sys::Strings quiet = policy.texts("suppress_agent_warnings");
    return sys::contains(quiet, agent) || sys::contains(quiet, "all");
}

std::string find_on_path(const host::Host& host, const std::string& name) {
    for (const auto& directory : sys::split(sys::lookup(host.environment, "PATH"), ':'))
        if (const std::string path = sys::tidy(sys::under(directory, name));
            directory.starts_with('/') && host.try_resolve(path).is_program())
            return path;
    return {};
}

// Nothing is made in the home directory for an agent that the user does not have.
void drop_missing_state(const host::Host& host, Session& session, const std::string& profile) {
    for (const Key key : {Key("home_writable"), Key("agent_state_files")})
        std::erase_if(session.policy.list(key), [&](const Value& value) {
            return value.origin.starts_with(profile + ":") &&
                   !host.resolve(sys::under(session.home, value.text)).exists();
        });
}

// Where the profile's variable has put the agent's directory; empty if that is in its usual place.
std::string moved_directory(const Layer& layer, const host::Host& host, const Session& session) {
    const std::string value = sys::lookup(host.environment, layer.directory_variable);
    if (value.empty()) return {};
    if (!value.starts_with('/') || sys::contains(sys::components(value), "..") || sys::includes(value, '*') ||
        sys::within(session.home, sys::tidy(value)))
        sys::fail("$", layer.directory_variable,
                  " must be the full path of a directory for the agent alone, not \"", value, "\"");
    return sys::tidy(value);
}

// Rewrites the profile's paths for the directory that stands in the place of its first private one. Seeded
// files that lie beside that go into it.
void move_paths(Profile& profile, Agent& agent, Session& session, const std::string& moved) {
    const auto is_its = [&](const Value& value) { return value.origin.starts_with(profile.path + ":"); };
    const Values& directories = session.policy.list("agent_private_dirs");
    const auto first = std::ranges::find_if(directories, is_its);
    if (first == directories.end()) sys::fail(profile.path, ": directory_variable needs agent_private_dirs");
    const std::string usual = first->text;
    const auto move = [&](std::string& path, bool is_seeded = false) {
        if (sys::within(path, usual))
            path = moved + path.substr(usual.size());
        else if (is_seeded)
            path = sys::under(moved, sys::leaf(path));
    };
    for (const auto& setting : settings)
        for (auto& value : session.policy.list(setting))
            if (setting.type == Type::home_paths && is_its(value))
                move(value.text, setting.name == "home_seeded_files");
    for (sys::Strings* paths : {&agent.instruction_files, &agent.login_files})
        for (auto& path : *paths) move(path);
    for (auto& conversations : profile.layer.conversations) move(conversations.directory);
    for (auto& login : profile.layer.logins) move(login.file, true);
    for (const auto& [file, keys] : std::exchange(agent.carried_keys, {})) {
        std::string path = file;
        move(path, true);
        agent.carried_keys[path] = keys;
    }
}

void complete(Profile& profile, const host::Host& host, const Session& session, const std::string& name,
              const Launch& launch, sys::Strings& warnings) {
    const std::string& command = launch.command;
    name_conversations(profile.layer, host, session, host.resolve(launch.project).path, warnings);
    Agent& agent = profile.layer.agent ? *profile.layer.agent : profile.layer.agent.emplace();
    const bool launched = profile.is_launched = sys::leaf(command) == name;
    agent.name = name;
    if (!launched || command == name)
        agent.program = find_on_path(host, name);
    else if (command.starts_with('/') && host.try_resolve(command).is_program())
        agent.program = sys::tidy(command);
    if (!agent.program.empty()) agent.node = find_on_path(host, "node");
    agent.instructions =
        host.read(profile.path.substr(0, profile.path.rfind('.')) + ".md", max_instructions_size)
            .value_or("");
    for (const auto& assignment : profile.layer.assignments)
        if (assignment.setting->name == "agent_login_files")
            for (const auto& value : assignment.values) agent.login_files.push_back(value.text);
    // Such a path would make the agent refuse its arguments, in which profiles put it between single quotes.
    if (!sys::is_utf8(session.project) || sys::includes(session.project, '\''))
        std::erase_if(agent.arguments,
                      [](const auto& it) { return sys::includes(sys::join(it.words, " "), "{project}"); });
    for (auto& arguments : agent.arguments)
        for (auto& word : arguments.words) word = sys::replace_all(word, "{project}", session.project);
}

// A program that runs another agent has that one's profile, with its own settings added, and its own
// arguments.
Profile with_base(Profile profile, const host::Host& host, const std::map<std::string, std::string>& paths) {
    const Layer& own = profile.layer;
    if (own.runs.empty()) return profile;
    const auto found = paths.find(own.runs + ".toml");
    auto base = found == paths.end() ? std::nullopt : read_layer(host, found->second);
    if (!base || !base->runs.empty())
        sys::fail(profile.path, ": runs must name a profile that has no `runs` itself, not \"", own.runs,
                  "\"");
    sys::append(base->assignments, own.assignments);
    sys::append(base->unknown, own.unknown);
    base->agent = base->agent.value_or(Agent{});
    base->agent->arguments = own.agent.value_or(Agent{}).arguments;
    base->agent->runs = own.runs;
    return {found->second, std::move(*base)};
}

// A settings file may hold a key, though it mostly does not.
bool holds_key(const host::Host& host, const Session& session, const Login& login) {
    std::string text;
    sys::error_of(
        [&] { text = host.read(sys::under(session.home, login.file), max_settings_size).value_or(""); });
    return std::ranges::any_of(login.keys,
                               [&](const auto& it) { return sys::includes(text, sys::leaf(it)); });
}

bool has_key_in_settings(const host::Host& host, const Session& session, const Agent& agent) {
    return std::ranges::any_of(session.logins, [&](const Login& login) {
        return login.agent == agent.profile() && !sys::contains(agent.login_files, login.file) &&
               holds_key(host, session, login);
    });
}

} // namespace

std::vector<Profile> find_profiles(const host::Host& host, const host::Installation& installation,
                                   const Session& session, const Launch& launch, sys::Strings& warnings) {
    // Of several files with one name, that of the first directory is used.
    std::map<std::string, std::string> paths;
    for (const auto& directory :
         {session.config_directory + "/agents", host.admin_directory + "/agents", installation.profiles})
        for (const auto& file : host.list(directory)) paths.emplace(file, sys::under(directory, file));

    Values wanted = session.policy.list("enabled_agents");
    if (const std::string launched = sys::leaf(launch.command); paths.contains(launched + ".toml"))
        wanted = {{launched, ""}};
    std::vector<Profile> profiles;
    for (const auto& name : wanted) {
        const auto found = paths.find(name.text + ".toml");
        if (auto layer = found == paths.end() ? std::nullopt : read_layer(host, found->second)) {
            profiles.push_back(with_base({found->second, std::move(*layer)}, host, paths));
            complete(profiles.back(), host, session, name.text, launch, warnings);
        } else if (!is_quiet_about(session.policy, name.text)) {
            warnings.push_back(sys::cat(reason_of("enabled_agents", name), ": there is no profile for ",
                                        name.text, "; write ", session.config_directory, "/agents/",
                                        name.text, ".toml"));
        }
    }
    return profiles;
}

void apply_profile(Profile& profile, Session& session, const host::Host& host) {
    Layer& layer = profile.layer;
    Agent agent = layer.agent.value_or(Agent{});
    if (const std::string moved = moved_directory(layer, host, session); !moved.empty())
        move_paths(profile, agent, session, moved);
    if (agent.program.empty() && !profile.is_launched) drop_missing_state(host, session, profile.path);
    // The keys that are allowed by default are other agents' logins, unless the profile has just named them
    // too.
    const auto names_keys = [](const Assignment& it) { return it.setting->name == "allowed_env_vars"; };
    if (profile.is_launched && std::ranges::any_of(layer.assignments, names_keys))
        std::erase_if(session.policy.list("allowed_env_vars"), [&](const Value& value) {
            return value.is_default() && value.text.ends_with("_API_KEY") &&
                   !sys::contains(agent.login_variables, value.text);
        });
    for (auto& conversations : layer.conversations) conversations.is_launched = profile.is_launched;
    sys::append(session.conversations, layer.conversations);
    for (const auto& login : layer.logins) session.logins.emplace_back(login).agent = agent.profile();
    session.agents.push_back(std::move(agent));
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
            return path.starts_with('/') && sys::within(route.path, host.resolve(path).path);
        };
        if (!route.is_file()) continue;
        if (std::ranges::none_of(session.policy.texts("blocked_files"), hides_it) &&
            std::ranges::none_of(session.policy.texts("extra_blocked_paths"), hides_it))
            return;
        blocked.push_back(route.path + " is blocked");
    }
    if (has_key_in_settings(host, session, agent)) return;
    sys::Strings ways;
    if (!agent.login_files.empty()) ways.emplace_back("log in when it asks");
    if (!agent.login_variables.empty()) ways.push_back("set $" + agent.login_variables[0]);
    warnings.push_back(sys::cat(agent.name, " has no login that the sandbox can use",
                                blocked.empty() ? "" : ": ", sys::join(blocked, ", "), "; ",
                                sys::join(ways, ", or "), " (suppress_agent_warnings silences this)"));
}

} // namespace policy
