// The project's files that run code outside the sandbox later. They are first made read-only, and at the end
// get a copy in their place wherever no other rule is in the way. held/ keeps those copies.
#include "policy/config/layer.hpp"
#include "policy/model/git_config.hpp"
#include "policy/model/store.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;
constexpr std::string_view git = ".git/";
// An agent can make any number of them. The guard finds those that are not mounted.
constexpr size_t most_repositories = 100;

// git keeps a submodule's repository under its name, which may have slashes.
void add_submodules(const host::Host& host, const std::string& store, sys::Strings& directories,
                    size_t& visits) {
    if (host.try_resolve(store).path != store || ++visits > 4 * most_repositories) return;
    sys::error_of([&] {
        for (const auto& [name, type] : host.list_types(store)) {
            if (type != host::FileType::directory || directories.size() >= most_repositories) continue;
            const std::string path = sys::under(store, name);
            const bool is_repository = host.inspect(path + "/HEAD").type != host::FileType::missing;
            if (is_repository) directories.push_back(path);
            add_submodules(host, is_repository ? path + "/modules" : path, directories, visits);
        }
    });
}

class Protector {
public:
    explicit Protector(Planning& planning)
        : planning_(planning), host_(planning.host), project_(planning.session.project),
          worktree_(find_worktree(host_, project_)) {
        repositories_ = worktree_ ? sys::Strings{worktree_->repository, worktree_->own}
                                  : sys::Strings{project_ + "/.git"};
        size_t visits = 0;
        add_submodules(host_, repositories_.back() + "/modules", repositories_, visits);
    }

    void add_rule(const Value& rule) {
        if (!rule.text.starts_with(git)) {
            for (const auto& path : host_.expand_pattern(rule.text, project_)) add(path, rule);
            return;
        }
        for (const auto& repository : repositories_)
            for (const auto& path : host_.expand_pattern(rule.text.substr(git.size()), repository))
                if (rule.admin || !is_passing(path)) add(path, rule);
        if (rule.text == ".git/config") add_named_by_config(rule);
    }

    // Parents first, so that what lies in a protected directory needs no mount of its own.
    void deny_writes() {
        for (const auto& [path, rule] : paths_) {
            const host::Route route = host_.try_resolve(path);
            planning_.plan.protected_paths.emplace(path, false);
            // With Landlock, enforcing these would leave every git project unable to take a new file.
            if (!rule->admin && !provides(planning_.plan.backend, "protected_paths")) continue;
            if (route.is_missing() || sys::within(project_, route.path)) {
                if (!route.links.empty()) planning_.table.pin(route);
                if (!route.is_missing()) continue;
            } else {
                planning_.table.deny_writes(route, reason_of("protected_paths", *rule), rule->admin,
                                            MountTable::IfMissing::nothing);
            }
            if (!rule->admin && !sys::is_one_of(sys::leaf(path), ".git commondir gitdir"))
                planning_.plan.protected_paths[route.path] = true;
        }
    }

private:
    // git makes and removes these in its ordinary work, so only the guard looks after them.
    [[nodiscard]] bool is_passing(const std::string& path) const {
        const bool is_own = worktree_ && sys::parent(path) == worktree_->own;
        return is_rebase_file(path) ||
               (!is_own &&
                (sys::leaf(path) == "commondir" || sys::leaf(sys::parent(sys::parent(path))) == "worktrees"));
    }

    void add(const std::string& path, const Value& rule) {
        const host::FileType type = host_.try_resolve(path).type;
        // As directories, these are a virtual environment and a repository.
        if (type == host::FileType::directory && sys::is_one_of(sys::leaf(path), ".env .git")) return;
        if (const Value*& known = paths_[path]; known == nullptr || rule.admin) known = &rule;
        if (type != host::FileType::directory) return;
        // Hooks are often links to scripts elsewhere in the project.
        for (const auto& [name, entry] : host_.list_types(path))
            if (entry == host::FileType::link) paths_.emplace(sys::under(path, name), &rule);
    }

    // Also the files by which git finds the project's repository, since launches rely on those too.
    void add_named_by_config(const Value& rule) {
        if (host_.inspect(project_ + "/.git").type == host::FileType::file) add(project_ + "/.git", rule);
        if (worktree_) add(worktree_->own + "/gitdir", rule);
        const Session& session = planning_.session;
        sys::Strings configs = sys::concat({repositories_[0] + "/config"}, global_git_configs(session));
        for (size_t index = 0; index < std::min(configs.size(), most_repositories); ++index)
            sys::error_of([&] {
                const host::Route config = host_.resolve(configs[index]);
                if (!config.is_file()) return;
                for (const auto& named : code_named_by(host_.read_exact(config.path, max_config_size),
                                                       configs[index], project_, session.home)) {
                    const host::Route route = host_.resolve(named);
                    if (route.is_file() && !sys::contains(configs, named)) configs.push_back(named);
                    if (planning_.table.is(route.path, Kind::writable)) add(named, rule);
                }
            });
    }

    Planning& planning_;
    const host::Host& host_;
    const std::string& project_;
    std::optional<Worktree> worktree_;
    sys::Strings repositories_;
    std::map<std::string, const Value*> paths_;
};

// Whether the only rules on PATH and below it are those that a copy satisfies.
bool can_be_copied(const Planning& planning, const std::string& path) {
    const auto& paths = planning.plan.protected_paths;
    const auto is_in_way = [&](const Restriction& rule) {
        const bool is_protected = paths.contains(rule.path) && paths.at(rule.path);
        return sys::within(rule.path, path) && (rule.admin || rule.hidden || !is_protected);
    };
    return std::ranges::none_of(planning.plan.restrictions, is_in_way) &&
           !planning.table.has_mounts_below(path) && planning.table.is(sys::parent(path), Kind::writable);
}

// These agents save permissions in their directory of the project. `git clone` needs an empty project to stay
// empty.
bool is_launched_agents(const Planning& planning, const std::string& path) {
    const Session& session = planning.session;
    return session.agents.size() == 1 && !session.agents[0].program.empty() &&
           sys::is_one_of(session.agents[0].name, "claude gemini qwen") &&
           path == sys::cat(session.project, "/.", session.agents[0].name) &&
           !planning.host.list(session.project).empty();
}

void mount_copy(Planning& planning, const std::string& path, bool is_directory) {
    auto& [session, host, plan, table, homes] = planning;
    const Reason reason =
        table.is(path, Kind::read_only) ? table.mount_of(path)->reason : Reason("protected_paths");
    std::erase_if(plan.restrictions, [&](const Restriction& rule) { return sys::within(rule.path, path); });
    table.put({Kind::held, path, copy_in(held_in(plan.store.directory), path), reason});
    if (!is_directory) return;
    if (const std::string modules = path + "/node_modules";
        host.inspect(modules).type == host::FileType::directory)
        table.put({Kind::read_only, modules, modules, reason});
    // Claude Code makes its checkouts here.
    if (const std::string checkouts = path + "/worktrees";
        path == session.project + "/.claude" &&
        host.inspect(session.project + "/.git").type != host::FileType::missing &&
        sys::contains(std::array{host::FileType::missing, host::FileType::directory},
                      host.inspect(checkouts).type)) {
        plan.creations.push_back({checkouts});
        table.put({Kind::writable, checkouts, checkouts, Reason("the project"), true});
    }
}

// The stub stands first on PATH, and in the place of the system's git for shells that reset PATH.
void add_git_stub(Planning& planning, const host::Installation& installation) {
    auto& [session, host, plan, table, homes] = planning;
    const Reason reason("agent-sandbox itself");
    const host::Route system = host.resolve("/usr/bin/git");
    const bool has_system = system.is_file() && table.shows_host(system.path);
    if (!has_system && host.inspect(session.project + "/.git").type == host::FileType::missing) return;
    const std::string stub = host.resolve(sys::under(installation.programs, "git-stub")).path;
    table.put({Kind::read_only, inside::git_library,
               host.resolve(sys::under(installation.programs, "git-files.so")).path, reason});
    table.put({Kind::read_only, sys::under(inside::programs, "git"), stub, reason});
    if (!has_system) return;
    table.put({Kind::read_only, inside::system_git, system.path, reason});
    table.put({Kind::read_only, system.path, stub, reason});
}

} // namespace

void protect_project(Planning& planning) {
    Protector protector(planning);
    for (const auto& rule : planning.session.policy.list("protected_paths")) protector.add_rule(rule);
    protector.deny_writes();
}

void hold_protected_paths(Planning& planning, const host::Installation& installation) {
    auto& [session, host, plan, table, homes] = planning;
    const bool can_mount = !relocates(plan.backend) && !plan.store.directory.empty();
    const sys::Strings copies =
        can_mount ? host.list(held_in(plan.store.directory) + "/copies") : sys::Strings{};
    for (auto& [path, gets_copy] : plan.protected_paths) {
        gets_copy = gets_copy && can_mount && can_be_copied(planning, path);
        if (!gets_copy) continue;
        const bool exists = table.is(path, Kind::read_only);
        const bool is_made = !exists && is_launched_agents(planning, path);
        if (is_made) plan.creations.push_back({path});
        // The guard gives a missing .claude its mounts later, if something is held for it.
        if (exists || is_made ||
            (!path.ends_with("/.claude") && sys::contains(copies, sys::before(sys::name_for(path), '/'))))
            mount_copy(planning, path, !exists || host.inspect(path).type == host::FileType::directory);
    }
    if (can_mount && !plan.protected_paths.empty()) add_git_stub(planning, installation);
}

} // namespace policy
