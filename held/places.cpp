#include "held/places.hpp"

#include "host/this_host.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <climits>

namespace held {
namespace {

using MountKind = policy::Mount::Kind;
constexpr std::string_view git = ".git/";

sys::Strings matches(const sys::Strings& patterns, const std::string& base) {
    const host::ThisFilesystem host;
    sys::Strings paths;
    for (const auto& pattern : patterns)
        sys::error_of([&] { sys::append(paths, host.expand_pattern(pattern, base)); });
    return paths;
}

std::string without_commands(const std::string& text, Kind kind) {
    std::string result;
    for (const auto& line : sys::lines(text))
        if (const sys::Strings words = sys::words(line);
            kind == Kind::merge_strategy ? !sys::includes(line, '/')
                                         : words.empty() || !sys::is_one_of(words[0], "x exec"))
            result += line + "\n";
    return result;
}

} // namespace

Places::Places(const policy::Session& session, const policy::Plan& plan) : session_(session), plan_(plan) {
    for (const auto& pattern : session.policy.texts("protected_paths"))
        pattern.starts_with(git) ? git_patterns_.push_back(pattern.substr(git.size()))
                                 : patterns_.push_back(pattern);
    for (const auto& rule : plan.restrictions)
        if (rule.hidden) hidden_.insert(rule.path);
}

sys::Strings Places::paths_in_repository(const std::string& directory) const {
    return matches(git_patterns_, directory);
}

std::set<std::string> Places::repositories(const sys::Strings& found) const {
    if (!protects_git()) return {};
    std::set<std::string> all(found.begin(), found.end());
    all.insert(session_.project + "/.git");
    for (const auto& [path, gets_copy] : plan_.protected_paths)
        if (kind_of(path) == Kind::git_config) all.insert(sys::parent(path));
    return all;
}

std::set<std::string> Places::paths(const std::set<std::string>& repositories) const {
    sys::Strings paths = matches(patterns_, session_.project);
    for (const auto& [path, gets_copy] : plan_.protected_paths) paths.push_back(path);
    for (const auto& repository : repositories) {
        if (sys::leaf(repository) == ".git") paths.push_back(repository);
        sys::append(paths, paths_in_repository(repository));
    }
    return {paths.begin(), paths.end()};
}

Kind Places::kind_of(const std::string& path) {
    const std::string name = sys::leaf(path);
    if (sys::is_one_of(name, ".git commondir")) return Kind::pointer;
    if (policy::is_rebase_file(path))
        return name == "git-rebase-todo" ? Kind::rebase_steps : Kind::merge_strategy;
    return sys::is_one_of(name, "config config.worktree") &&
                   (sys::includes(path, ".git/") || type_at(sys::parent(path) + "/HEAD") != 0)
               ? Kind::git_config
               : Kind::plain;
}

// Where git keeps submodules and worktrees. A checkout can hold a directory that looks like a repository, but
// none that is named .git.
bool Places::is_usual_place(const std::string& directory) const {
    for (const char* name : {"/modules/", "/worktrees/"})
        if (const size_t at = directory.rfind(name); at != std::string::npos)
            if (const std::string repository = directory.substr(0, at + 1);
                sys::includes(repository, "/.git/") || plan_.protected_paths.contains(repository + "config"))
                return true;
    // As when the project holds a bare repository and its checkouts. A sandbox cannot change this file.
    const std::string pointer = session_.project + "/.git";
    std::string named;
    if (plan_.protected_paths.contains(pointer))
        sys::error_of([&] {
            named = sys::trim(sys::after(host::ThisFilesystem().read_exact(pointer, PATH_MAX), ' '));
        });
    if (named.empty()) return false;
    const std::string bare = host::ThisFilesystem().try_resolve(sys::under(session_.project, named)).path;
    return sys::within_any(sys::parent(directory), {bare + "/modules", bare + "/worktrees"});
}

bool Places::is_hidden(const std::string& path) const {
    for (std::string above = path; above.size() > 1; above = sys::parent(above))
        if (hidden_.contains(above)) return true;
    return false;
}

bool Places::is_in_reach(const std::string& path) const {
    const policy::Mount* above = plan_.layout.mount_of(sys::parent(path));
    return above != nullptr && above->kind == MountKind::writable && !sys::within(session_.project, path) &&
           !is_hidden(path);
}

std::string Places::usual_target(const std::string& path, const File& pointer) const {
    constexpr std::string_view prefix = "gitdir: ";
    const std::string directory = sys::parent(path);
    if (!S_ISREG(pointer.mode) || !pointer.bytes.ends_with('\n')) return {};
    if (sys::leaf(path) == "commondir")
        return pointer.bytes == "../..\n" && sys::leaf(sys::parent(directory)) == "worktrees"
                   ? sys::parent(sys::parent(directory))
                   : "";
    const std::string named = pointer.bytes.substr(0, pointer.bytes.size() - 1);
    if (!named.starts_with(prefix) || sys::printable(named) != named || directory == session_.project)
        return {};
    const host::Route route =
        host::ThisFilesystem().try_resolve(sys::under(directory, named.substr(prefix.size())));
    // A link is harmless only where the sandbox cannot change it, as on the way to the project.
    const auto could_change = [&](const host::Route::Link& link) {
        return is_in_reach(link.path) ||
               !sys::within(route.path, host::ThisFilesystem().try_resolve(link.path).path) ||
               sys::within(link.path, "/proc");
    };
    return is_usual_place(route.path) && is_in_reach(route.path + "/config") &&
                   std::ranges::none_of(route.links, could_change)
               ? route.path
               : "";
}

PathJudge Places::judge_for(const std::string& config) const {
    const auto is_safe_remote = [this](const std::string& path) {
        const host::Route route = host::ThisFilesystem().try_resolve(path);
        const auto is_agents = [&](const std::string& step) {
            return is_in_reach(step) || step == session_.project ||
                   sys::within_any(step, plan_.store.parents) ||
                   sys::within_any(step, {"/proc", "/dev", "/tmp", "/var/tmp"});
        };
        return route.is_directory() && !is_in_reach(route.path + "/hooks") &&
               std::ranges::none_of(route.steps, is_agents);
    };
    const auto is_safe_checkout = [this, config](const std::string& path) {
        const host::Route route = host::ThisFilesystem().try_resolve(sys::under(sys::parent(config), path));
        return sys::includes(config.substr(std::min(config.find(".git/"), config.size())), "/modules/") &&
               route.links.empty() && route.path.starts_with(session_.project + "/") &&
               !sys::includes(route.path + "/", "/.git/") && is_in_reach(route.path) &&
               !plan_.protected_paths.contains(route.path);
    };
    return {is_safe_remote, is_safe_checkout, plan_.git.rewritten};
}

std::optional<File> Places::harmless_version(const std::string& path, const std::optional<File>& accepted,
                                             const File& changed) const {
    const Kind kind =
        S_ISREG(changed.mode) && (!accepted || S_ISREG(accepted->mode)) ? kind_of(path) : Kind::plain;
    if (kind == Kind::pointer && !usual_target(path, changed).empty()) return changed;
    if (kind == Kind::rebase_steps || kind == Kind::merge_strategy)
        return File{changed.mode, without_commands(changed.bytes, kind)};
    if (kind == Kind::git_config)
        return File{changed.mode,
                    with_harmless_changes(accepted ? accepted->bytes : "", changed.bytes, judge_for(path))};
    return accepted;
}

} // namespace held
