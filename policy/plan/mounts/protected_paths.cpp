#include "policy/plan/mounts/protected_paths.hpp"

#include "policy/config/layer.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <utility>

namespace policy {
namespace {

constexpr std::string_view git = ".git/";

// Where git looks for config and hooks, besides the project's .git.
class Repositories {
public:
    Repositories(const std::string& project, const host::Host& host) : host_(host), homes_{project} {
        pointers.push_back(project + "/.git");
        const auto worktree = find_worktree(host, project);
        if (worktree) {
            directories = {worktree->repository, worktree->own};
            pointers.push_back(worktree->own + "/gitdir");
            homes_.push_back(worktree->repository);
        }
        add_stored((worktree ? worktree->own : project + "/.git") + "/modules");
        add_submodules(project);
    }

    std::set<std::string> directories;
    sys::Strings links;    // among the submodules' repositories
    sys::Strings pointers; // each may be a file or link that says where a repository is

private:
    // Git keeps a submodule's repository under its name, which may have slashes, and uses it again when the
    // submodule is next checked out.
    void add_stored(const std::string& store) {
        const host::FileType type = host_.inspect(store).type;
        if (type == host::FileType::link) links.push_back(store);
        if (type != host::FileType::directory) return;
        for (const auto& name : host_.list(store)) {
            const std::string path = sys::under(store, name);
            const bool is_repository = host_.inspect(path + "/HEAD").type != host::FileType::missing;
            if (is_repository) directories.insert(path);
            add_stored(is_repository ? path + "/modules" : path);
        }
    }

    void add_submodules(const std::string& checkout) {
        const std::string list = checkout + "/.gitmodules";
        if (!seen_.insert(checkout).second || host_.inspect(list).type != host::FileType::file) return;
        if (checkout != homes_[0]) pointers.push_back(list);
        for (const auto& line : sys::lines(host_.read_exact(list, max_config_size))) {
            const size_t equals = line.find('=');
            if (equals == std::string::npos || sys::trim(line.substr(0, equals)) != "path") continue;
            const std::string path = sys::replace_all(sys::trim(line.substr(equals + 1)), "\"", "");
            if (!sys::contains(sys::components(path), "..")) add_submodule(checkout, path);
        }
    }

    void add_submodule(const std::string& parent, const std::string& path) {
        const std::string checkout = sys::tidy(sys::cat(parent, "/", path));
        const std::string pointer = pointers.emplace_back(checkout + "/.git");
        // The usual places are protected too, whatever the .git file says now.
        directories.insert({pointer, sys::tidy(sys::cat(parent, "/.git/modules/", path))});
        if (const auto own = follow_pointer(host_, pointer, "gitdir: ");
            own && sys::within_any(own->path, homes_))
            directories.insert(own->path);
        if (host_.resolve(checkout).path == checkout) add_submodules(checkout);
    }

    const host::Host& host_;
    sys::Strings homes_; // of the repositories that the sandbox can write
    std::set<std::string> seen_;
};

// Hooks are often links to scripts elsewhere in the project.
sys::Strings links_in(const host::Host& host, const std::string& directory) {
    sys::Strings links;
    for (const auto& name : host.list(directory))
        if (!name.ends_with(".sample") &&
            host.inspect(sys::under(directory, name)).type == host::FileType::link)
            links.push_back(sys::under(directory, name));
    return links;
}

} // namespace

std::vector<ProtectedPath> protected_paths(const Session& session, const host::Host& host) {
    Repositories repositories(session.project, host);
    std::vector<ProtectedPath> paths;
    for (const auto& value : session.policy.list("protected_paths")) {
        const auto add = [&](const std::string& base, const std::string& pattern) {
            for (const auto& path : host.expand_pattern(pattern, base)) {
                paths.push_back({path, &value});
                if (host.inspect(path).type != host::FileType::directory) continue;
                for (auto& link : links_in(host, path)) paths.push_back({std::move(link), &value});
            }
        };
        add(session.project, value.text);
        if (!value.text.starts_with(git)) continue;
        for (const auto& base : repositories.directories) add(base, value.text.substr(git.size()));
        for (auto& link : std::exchange(repositories.links, {})) paths.push_back({std::move(link), &value});
        for (auto& pointer : std::exchange(repositories.pointers, {}))
            if (host.resolve(pointer).is_file()) paths.push_back({std::move(pointer), &value});
    }
    return paths;
}

void protect_project(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    for (const auto& [path, rule] : protected_paths(session, host)) {
        const host::Route route = host.resolve(path);
        plan.protected_paths[path] = route.exists() || !route.links.empty();
        // With Landlock, enforcing these would leave every git project unable to take a new file.
        if (!rule->admin && !provides(plan.backend, "protected_paths")) continue;
        if (route.is_missing() || sys::within(session.project, route.path)) {
            if (!route.links.empty()) table.pin(route);
            continue;
        }
        table.deny_writes(route, reason_of("protected_paths", *rule), rule->admin,
                          MountTable::IfMissing::nothing);
    }
}

} // namespace policy
