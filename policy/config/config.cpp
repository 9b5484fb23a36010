#include "policy/config/config.hpp"

#include "policy/config/admin.hpp"
#include "policy/config/channel.hpp"
#include "policy/config/container_programs.hpp"
#include "policy/config/credentials.hpp"
#include "policy/config/editors.hpp"
#include "policy/config/logins.hpp"
#include "policy/config/profiles.hpp"
#include "policy/config/project_choice.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/config/toolchains.hpp"
#include "policy/model/variable_rules.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <set>

#include <sys/stat.h>

namespace policy {
namespace {

constexpr std::array overrides = {"HOME_ACCESS",         "SLURM_SCOPE",
                                  "SANDBOX_BACKEND",     "SANDBOX_QUIET",
                                  "SANDBOX_NPROC_LIMIT", "CLEANUP_MATERIALIZED_BLOCKED_FILES"};

std::string directory_from(const host::Host& host, std::string_view variable, const std::string& fallback) {
    const std::string value = sys::lookup(host.environment, variable);
    return sys::tidy(value.starts_with('/') ? value : fallback);
}

void require_only_root_writes(const host::Host& host, const std::string& path) {
    const host::Entry entry = host.inspect(path);
    if (entry.owner != 0 || (entry.mode & (S_IWGRP | S_IWOTH)) != 0)
        sys::fail(path, " holds the admin's policy, so only root may own and write it; ",
                  "the admin can run: chown root ", path, " && chmod go-w ", path);
}

void refuse_match(const Layer& layer, const std::string& path) {
    if (layer.match) sys::fail(path, ": only files in conf.d can be limited to some projects");
}

class Loader {
public:
    Loader(const host::Host& host, Session& session, sys::Strings& warnings)
        : host_(host), session_(session), warnings_(warnings),
          context_{Author::user, session.home, host.environment} {
        // Variables that the admin blocks cannot be expanded, or sandbox_env could copy them under other
        // names.
        std::erase_if(context_.variables, [&](const auto& variable) {
            const VariableRule rule = rule_for_variable(session.policy, variable.first);
            return rule.blocked && rule.admin;
        });
        context_.variables["HOME"] = session.home;
        context_.variables.emplace("USER", host.account.name);
        context_.variables["SANDBOX_PROJECT_DIR"] = session.project;
    }

    void add_slot(const ConfigSlot& slot) {
        const auto toml = read(slot.toml);
        if (toml) add(*toml);
        // A TOML file that sets nothing, such as the template, does not replace the bash tool's files.
        for (const auto& path : slot.shell) {
            if (!toml || (toml->assignments.empty() && toml->credentials.empty())) {
                if (const auto layer = read(path)) add(*layer);
            } else if (host_.inspect(path).type != host::FileType::missing) {
                warnings_.push_back(sys::cat(path, " is ignored, because ", slot.toml,
                                             " has settings; `agent-sandbox config import ", path,
                                             "` prints what it says; remove it once that is carried over"));
            }
        }
    }

    void add_module_paths() {
        const Setting& setting = *find_setting("readonly_mounts");
        const std::string home = host_.resolve(session_.home).path;
        for (const auto& directory : sys::split(sys::lookup(host_.environment, "MODULEPATH"), ':')) {
            if (!directory.starts_with('/') || sys::includes(directory, '*')) continue;
            const std::string path = host_.resolve(directory).path;
            if (!sys::within(home, path) && !sys::within(path, session_.project))
                session_.policy.list(setting).push_back({sys::tidy(directory), "$MODULEPATH"});
        }
    }

    void add_site_proxy() {
        if (session_.policy.text("network_filter_mode") == "open" ||
            sys::contains(session_.policy.texts("locked"), "network_upstream_proxy"))
            return;
        for (const char* name : {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"}) {
            const Value value{sys::replace_all(sys::lookup(host_.environment, name), "$", "$$"),
                              sys::cat("$", name)};
            if (session_.policy.value("network_upstream_proxy").is_default() && !value.text.empty())
                add({{{find_setting("network_upstream_proxy"), {value}, false, value.origin}}, {}, {}});
        }
        for (const char* name : {"no_proxy", "NO_PROXY"})
            for (const auto& entry :
                 sys::words(sys::replace_all(sys::lookup(host_.environment, name), ",", " ")))
                session_.policy.list("network_upstream_bypass").push_back({entry, sys::cat("$", name)});
    }

    void add_overrides() {
        for (const char* name : overrides) {
            const Value value{sys::lookup(host_.environment, name), sys::cat("$", name)};
            if (!value.text.empty())
                add({{{find_setting(sys::lower(name)), {value}, false, value.origin}}, {}, {}});
        }
    }

    void add_profile(Profile profile) {
        Layer& layer = profile.layer;
        refuse_match(layer, profile.path);
        if (chose_variables_)
            std::erase_if(layer.assignments,
                          [](const Assignment& it) { return it.setting->name == "allowed_env_vars"; });
        merge(session_.policy, layer, {Author::profile, context_.home, context_.variables}, warnings_);
        apply_profile(profile, session_, host_);
    }

    // The files that are limited to some projects, and apply to this one.
    sys::Strings matched_files;

    void finish_credentials() { resolve_credentials(session_, context_, warnings_); }

    // The planner guards the token of the channel that applies. Those of other projects' bots are hidden too.
    void hide_other_tokens() {
        for (const auto& channel : channels_)
            if (channel.source == Credential::Source::file && channel.from != session_.channel.from &&
                host_.try_resolve(channel.from).is_file())
                session_.policy.list("blocked_files").push_back({channel.from, channel.origin});
    }

    void add(const Layer& layer) {
        const auto matches = [&](const Value& pattern) { return matches_project(pattern); };
        if (layer.channel)
            sys::error_of([&] { channels_.push_back(read_channel(*layer.channel, context_)); });
        if (layer.match && std::ranges::none_of(*layer.match, matches)) return;
        if (layer.match) matched_files.push_back(layer.match->front().origin);
        merge(session_.policy, layer, context_, warnings_);
        if (layer.channel) session_.channel = read_channel(*layer.channel, context_);
        for (const auto& assignment : layer.assignments)
            if (assignment.replace && assignment.setting->name == "allowed_env_vars") chose_variables_ = true;
    }

private:
    std::optional<Layer> read(const std::string& path) {
        auto layer = read_layer(host_, path);
        if (layer) session_.own_files.push_back(path);
        if (layer && sys::parent(path) == session_.config_directory) refuse_match(*layer, path);
        return layer;
    }

    // The project's path is canonical, and the pattern's fixed part may go through a link, as in ~/work/*.
    // A link in the project does not count: the agent could have made it.
    [[nodiscard]] bool matches_project(const Value& value) const {
        const std::string pattern =
            sys::with_context(value.origin, [&] { return sys::tidy(expand(value.text, context_)); });
        if (!pattern.starts_with('/') && !pattern.starts_with('*'))
            sys::fail(value.origin, ": match: \"", value.text,
                      "\" must be an absolute path, or start with ~ or *");
        if (sys::glob_matches(pattern, session_.project)) return true;
        const size_t wildcard = pattern.find_first_of("*?[\\");
        const size_t fixed = wildcard == std::string::npos ? pattern.size() : pattern.rfind('/', wildcard);
        if (fixed == std::string::npos) return false;
        const host::Route route = host_.resolve(pattern.substr(0, fixed));
        for (const auto& link : route.links)
            if (sys::within(link.path, session_.project)) return false;
        return sys::glob_matches(route.path + pattern.substr(fixed), session_.project);
    }

    const host::Host& host_;
    Session& session_;
    sys::Strings& warnings_;
    Context context_;
    std::vector<Channel> channels_;
    bool chose_variables_ = false; // the user replaced allowed_env_vars, so no profile adds to it
};

Candidate load_project(const host::Host& host, const host::Installation& installation, const Launch& launch,
                       const std::string& project) {
    Session session;
    sys::Strings warnings;
    session.project = project;
    session.published = launch.published;
    session.home = home_of(host);
    session.config_directory = config_directory_of(host);
    session.state_directory = state_directory_of(host);
    session.own_files = {installation.launcher, installation.programs, installation.profiles};
    session.entry = sys::under(installation.programs, "entry");
    find_slurm_clients(session, host, sys::lookup(host.environment, "PATH"),
                       sys::lookup(host.environment, "LD_LIBRARY_PATH"));
    for (const auto& address : host.addresses())
        if (!address.is_loopback()) session.launch_addresses.push_back(address.text());

    const auto admin = load_admin_policy(host);
    if (admin) session.policy = *admin;
    Loader loader(host, session, warnings);
    for (const auto& slot : config_slots(host)) loader.add_slot(slot);
    loader.add_module_paths();
    loader.add_overrides();
    loader.add(launch.flags);
    loader.add_site_proxy();
    for (auto& profile : find_profiles(host, installation, session, launch, warnings))
        loader.add_profile(std::move(profile));
    if (admin) enforce(session.policy, *admin, warnings);
    loader.finish_credentials();
    loader.hide_other_tokens();
    resolve_logins(session, host, launch.command);
    open_editor_ports(session, host, warnings);
    session.container_programs = sys::concat(
        find_container_programs(host, sys::lookup(host.environment, "PATH")), find_container_modules(host));
    session.toolchains = find_toolchains(host, session);
    for (const Key key : {Key("bwrap"), Key("firejail")})
        if (const std::string& program = session.policy.text(key); !program.empty())
            session.own_files.push_back(sys::tidy(program));
    if (const Agent* agent = launched_agent(session, launch.command))
        warn_without_login(host, session, *agent, warnings);
    return {session, warnings, loader.matched_files};
}

} // namespace

std::string home_of(const host::Host& host) { return directory_from(host, "HOME", host.account.home); }

std::string config_directory_of(const host::Host& host) {
    return sys::under(directory_from(host, "XDG_CONFIG_HOME", home_of(host) + "/.config"), "agent-sandbox");
}

std::string state_directory_of(const host::Host& host) {
    return sys::under(directory_from(host, "XDG_STATE_HOME", home_of(host) + "/.local/state"),
                      "agent-sandbox");
}

std::vector<ConfigSlot> config_slots(const host::Host& host) {
    const std::string directory = config_directory_of(host);
    std::vector<ConfigSlot> slots{
        {directory + "/sandbox.toml", {directory + "/sandbox.conf", directory + "/user.conf"}}};
    std::set<std::string> stems;
    for (const auto& name : host.list(directory + "/conf.d"))
        if (!name.starts_with('.') && (name.ends_with(".toml") || name.ends_with(".conf")))
            stems.insert(sys::cat(directory, "/conf.d/", name.substr(0, name.size() - 4)));
    for (const auto& stem : stems) slots.push_back({stem + "toml", {stem + "conf"}});
    return slots;
}

std::optional<Layer> read_layer(const host::Host& host, const std::string& path) {
    const auto text = host.read(path, max_config_size);
    if (!text && host.inspect(path).type == host::FileType::link)
        sys::fail(path, " is a link to a file that does not exist; mend or remove it");
    if (!text) return std::nullopt;
    return path.ends_with(".conf") ? parse_shell(*text, path) : parse_toml(*text, path);
}

std::optional<Policy> load_admin_policy(const host::Host& host) {
    for (const char* name : {"sandbox.toml", "sandbox.conf"}) {
        const std::string path = sys::under(host.admin_directory, name);
        const auto layer = read_layer(host, path);
        if (!layer) continue;
        const std::string file = host.resolve(path).path;
        for (const auto& part : {file, sys::parent(file), host.resolve(host.admin_directory).path})
            require_only_root_writes(host, part);
        refuse_match(*layer, path);
        const std::string home = sys::tidy(host.account.home);
        Policy policy;
        sys::Strings warnings;
        merge(policy, *layer, {Author::admin, home, {{"HOME", home}, {"USER", host.account.name}}}, warnings);
        return policy;
    }
    return std::nullopt;
}

Session load_session(const host::Host& host, const host::Installation& installation, const Launch& launch,
                     sys::Strings& warnings) {
    const std::string directory = host.resolve(launch.project).path;
    const auto load = [&](const std::string& project) {
        return load_project(host, installation, launch, project);
    };
    Candidate chosen = launch.is_named ? load(directory) : choose_project(host, directory, load);
    sys::append(warnings, chosen.warnings);
    return std::move(chosen.session);
}

} // namespace policy
