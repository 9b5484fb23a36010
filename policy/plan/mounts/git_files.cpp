// The files from which git reads the user's identity and aliases, besides ~/.gitconfig, and what they ask for
// that needs the user's keys.
#include "policy/config/layer.hpp"
#include "policy/model/git_config.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr int max_depth = 10; // as in git

void set_for_git(Planning& planning, const std::string& settings) {
    planning.plan.variables.set["GIT_CONFIG_PARAMETERS"] =
        sys::trim(sys::cat(sys::lookup(planning.host.environment, "GIT_CONFIG_PARAMETERS"), " ", settings));
}

// Variables, unlike PATH, outlast a login shell.
void use_git_proxy(Planning& planning, const host::Installation& installation,
                   const std::vector<GitLine>& lines) {
    auto& [session, host, plan, table, homes] = planning;
    for (const auto& line : lines)
        if (sys::glob_matches("url.*insteadof", line.name)) plan.git.rewritten.push_back(line.value);
    const bool connects = session.policy.text("git_remotes") != "none";
    plan.git.is_proxied = connects || session.policy.flag("git_sign");
    if (!plan.git.is_proxied) return;
    table.put({Mount::Kind::read_only, inside::git_ssh,
               host.resolve(sys::under(installation.programs, "git-ssh")).path, "agent-sandbox itself"});
    if (!connects) return;
    plan.variables.set.insert({{"GIT_SSH_COMMAND", inside::git_ssh}, {"GIT_SSH_VARIANT", "ssh"}});
    if (const std::string own = sys::lookup(host.environment, "GIT_SSH_COMMAND");
        !plan.inputs.is_step && !own.empty())
        plan.variables.set["SANDBOX_SSH_COMMAND"] = own;
}

// Without the key, git would refuse every commit.
void turn_off_signing(Planning& planning, const std::vector<GitLine>& lines) {
    const sys::Environment& environment = planning.host.environment;
    const std::string& home = planning.session.home;
    sys::Strings keys{home + "/.gnupg", sys::lookup(environment, "GNUPGHOME"),
                      sys::lookup(environment, "SSH_AUTH_SOCK")};
    bool signs = false;
    for (const auto& line : lines) {
        if (sys::is_one_of(line.name, "commit.gpgsign tag.gpgsign"))
            signs = signs || !sys::is_one_of(sys::lower(line.value), "false no off 0");
        if (line.name != "user.signingkey") continue;
        const std::string key = line.value.starts_with("~/") ? home + line.value.substr(1) : line.value;
        keys.push_back(key.ends_with(".pub") ? key.substr(0, key.rfind('.')) : key);
    }
    if (!signs || std::ranges::any_of(keys, [&](const std::string& key) {
            const host::Route route = planning.host.try_resolve(key);
            return key.starts_with('/') && route.exists() && planning.table.shows_host(route.path);
        }))
        return;
    set_for_git(planning, "'commit.gpgsign=false' 'tag.gpgsign=false'");
    planning.plan.warnings.emplace_back(
        "git's commits and tags are not signed inside, since the sandbox has no signing key; git_sign = true "
        "signs them outside, with an SSH key");
}

// Adds what the config at PATH includes, under any condition, and the other files that it names.
void add_named_files(const Planning& planning, const std::string& path, int depth, Values& files,
                     std::vector<GitLine>& lines) {
    const host::Route route = planning.host.resolve(path);
    if (!route.is_file() || depth > max_depth || may_be_redirected(planning, route) ||
        planning.table.is_hidden(route.path) || planning.table.is(route.path, Mount::Kind::writable))
        return;
    std::string text;
    // The filter warns of a file that cannot be read.
    sys::error_of([&] { text = plain_text(planning.host.read_exact(route.path, max_config_size), path); });
    for (const auto& line : parse_git_config(text)) {
        lines.push_back(line);
        std::string named = file_included_by(line, path, planning.session.home);
        const bool includes = !named.empty();
        if (sys::is_one_of(line.name, "core.excludesfile core.attributesfile commit.template"))
            named = line.value.starts_with("~/") ? planning.session.home + line.value.substr(1)
                                                 : sys::under(sys::parent(path), line.value);
        if (named.empty()) continue;
        if (std::ranges::count(files, named, &Value::text) > 0) continue;
        files.push_back({named, path});
        if (includes) add_named_files(planning, named, depth + 1, files, lines);
    }
}

} // namespace

sys::Strings global_git_configs(const Session& session) {
    return {session.home + "/.gitconfig", sys::parent(session.config_directory) + "/git/config"};
}

Values add_git_files(Planning& planning, const host::Installation& installation) {
    const Session& session = planning.session;
    sys::Strings configs = global_git_configs(session);
    const std::string second = configs[1];
    Values files{{second, "git's config"}};
    // git writes to this one if there is no ~/.gitconfig, so it is a copy too.
    if (const HomeFile file = find_home_file(planning, second);
        file.readable && file.source.is_file() && planning.table.is_private(file.place))
        planning.table.put({planning.table.is(file.place, Mount::Kind::lasting) ? Mount::Kind::lasting_copy
                                                                                : Mount::Kind::copy,
                            file.place, file.source.path, "git's config", true});
    for (const auto& file : session.toolchains.settings_files)
        if (file.origin.starts_with("$GIT_CONFIG_")) configs.push_back(file.text);
    std::vector<GitLine> lines;
    for (const auto& path : configs) add_named_files(planning, path, 0, files, lines);
    const auto worktree = find_worktree(planning.host, session.project);
    const std::string own = (worktree ? worktree->repository : session.project + "/.git") + "/config";
    planning.plan.git.config = own;
    // What the project's own config names is not granted. One that cannot be read signs nothing.
    sys::error_of(
        [&] { sys::append(lines, parse_git_config(planning.host.read_exact(own, max_config_size))); });
    Values system_files;
    add_named_files(planning, "/etc/gitconfig", 0, system_files, lines);
    use_git_proxy(planning, installation, lines);
    const auto uses_ssh = [](const GitLine& it) { return it.name == "gpg.format" && it.value == "ssh"; };
    if (session.policy.flag("git_sign") && std::ranges::any_of(lines, uses_ssh))
        set_for_git(planning, sys::cat("'gpg.ssh.program=", inside::git_ssh, "' 'user.signingkey=outside'"));
    else
        turn_off_signing(planning, lines);
    return files;
}

} // namespace policy
