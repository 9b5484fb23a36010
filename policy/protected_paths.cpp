#include "policy/protected_paths.hpp"

#include "policy/filesystem.hpp"
#include "policy/layer.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <utility>

namespace policy {
namespace {

constexpr std::string_view git = ".git/";

// The directories in which git looks for config and hooks, besides the project's .git.
sys::Strings other_repositories(const Session& session, const Host& host, sys::Strings& pointers) {
    sys::Strings repositories;
    if (const auto worktree = find_worktree(host, session.project))
        repositories = {worktree->repository, worktree->own};
    pointers.push_back(session.project + "/.git");
    const std::string list = session.project + "/.gitmodules";
    if (host.inspect(list).type != FileType::file) return repositories;
    for (const auto& line : sys::lines(host.read_exact(list, max_config_size))) {
        const sys::Strings sides = sys::split(line, '=');
        if (sides.size() != 2 || sys::trim(sides[0]) != "path") continue;
        const std::string path(sys::trim(sides[1]));
        if (sys::contains(sys::components(path), "..")) continue;
        pointers.push_back(sys::tidy(sys::cat(session.project, "/", path, "/.git")));
        sys::append(repositories,
                    {pointers.back(), sys::tidy(sys::cat(session.project, "/.git/modules/", path))});
    }
    return repositories;
}

// Hooks are often links to scripts elsewhere in the project.
sys::Strings links_in(const Host& host, const std::string& directory) {
    sys::Strings links;
    for (const auto& name : host.list(directory))
        if (!name.ends_with(".sample") && host.inspect(sys::under(directory, name)).type == FileType::link)
            links.push_back(sys::under(directory, name));
    return links;
}

} // namespace

std::vector<ProtectedPath> protected_paths(const Session& session, const Host& host) {
    sys::Strings pointers; // each may be a file or link that says where a repository is
    const sys::Strings repositories = other_repositories(session, host, pointers);
    std::vector<ProtectedPath> paths;
    for (const auto& value : session.policy.list("protected_paths")) {
        const auto add = [&](const std::string& base, const std::string& pattern) {
            for (const auto& path : expand_pattern(host, pattern, base)) {
                paths.push_back({path, &value});
                if (host.inspect(path).type != FileType::directory) continue;
                for (auto& link : links_in(host, path)) paths.push_back({std::move(link), &value});
            }
        };
        add(session.project, value.text);
        if (!value.text.starts_with(git)) continue;
        for (const auto& base : repositories) add(base, value.text.substr(git.size()));
        for (auto& pointer : std::exchange(pointers, {}))
            if (resolve(host, pointer).type == FileType::file) paths.push_back({std::move(pointer), &value});
    }
    return paths;
}

void protect_project(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    for (const auto& [path, rule] : protected_paths(session, host)) {
        const Route route = resolve(host, path);
        if (route.exists() || !route.links.empty()) plan.protected_paths.push_back(path);
        // With Landlock, enforcing these would leave every git project unable to take a new file.
        if (!rule->admin && !provides(plan.backend, "protected_paths")) continue;
        if (route.type == FileType::missing || sys::within(session.project, route.path)) {
            if (!route.links.empty()) table.pin(route);
            continue;
        }
        table.deny_writes(route, rule_name("protected_paths", *rule), rule->admin,
                          MountTable::IfMissing::nothing);
    }
}

} // namespace policy
