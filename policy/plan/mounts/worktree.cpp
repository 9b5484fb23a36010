#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <climits>

namespace policy {
namespace {

// What git and its extensions keep at the top of a repository, besides the likes of HEAD and COMMIT_EDITMSG.
constexpr const char* git_entries =
    "annex branches commondir config* description gc.* hooks index* info lfs logs lost-found "
    "modules objects packed-refs* refs reftable remotes rr-cache shallow* sharedindex.* svn worktrees";

bool is_git_entry(const std::string& name, host::FileType type) {
    return (type != host::FileType::directory && sys::includes(name, "HEAD")) || name.ends_with("MSG") ||
           std::ranges::any_of(sys::words(git_entries),
                               [&](const auto& it) { return sys::glob_matches(it, name); });
}

// A bare repository often holds its checkouts, and notes beside them. Its top must be writable, for git's
// lock files.
void hide_other_checkouts(Planning& planning, const Worktree& worktree) {
    auto& [session, host, plan, table, homes] = planning;
    constexpr const char* reason = "the built-in rule for what lies in the project's repository";
    const bool is_bare = sys::leaf(worktree.repository) != ".git";
    std::set<std::string> others;
    for (const auto& name : host.list(worktree.repository)) {
        const std::string path = sys::under(worktree.repository, name);
        const host::FileType type = host.inspect(path).type;
        if (is_bare && type != host::FileType::link && !is_git_entry(name, type)) others.insert(path);
    }
    for (const auto& name : host.list(sys::parent(worktree.own)))
        if (const auto pointer =
                follow_pointer(host, sys::cat(sys::parent(worktree.own), "/", name, "/gitdir"), ""))
            others.insert(sys::parent(pointer->path));
    for (const auto& path : others) {
        // What the user has granted by name stays.
        const Mount* mount = table.mount_of(path);
        if (mount == nullptr || mount->path == path || !mount->shows_host() ||
            !sys::within(mount->path, worktree.repository) || sys::within(path, session.project))
            continue;
        if (host.inspect(path).type == host::FileType::directory)
            table.put({Mount::Kind::sealed, path, "", reason});
        else
            table.hide(host.resolve(path), reason, false, MountTable::IfMissing::nothing);
    }
}

} // namespace

std::optional<host::Route> follow_pointer(const host::Host& host, const std::string& file,
                                          std::string_view prefix) {
    try {
        if (host.inspect(file).type != host::FileType::file) return std::nullopt;
        const std::string text = host.read(file, PATH_MAX).value_or("");
        if (!text.starts_with(prefix) || sys::includes(text, '\0')) return std::nullopt;
        return host.resolve(sys::under(sys::parent(file), sys::trim(text.substr(prefix.size()))));
    } catch (const sys::Error&) {
        return std::nullopt;
    }
}

// The agent can point the project's .git file anywhere, but cannot make another repository point back. So
// this requires the pointer back. The common directory is derived from the path, since the agent can write
// commondir.
std::optional<Worktree> find_worktree(const host::Host& host, const std::string& project) {
    const std::string pointer = sys::under(project, ".git");
    const auto own = follow_pointer(host, pointer, "gitdir: ");
    if (!own || own->type != host::FileType::directory || sys::leaf(sys::parent(own->path)) != "worktrees")
        return std::nullopt;
    const auto back = follow_pointer(host, sys::under(own->path, "gitdir"), "");
    if (!back || back->path != pointer) return std::nullopt;
    // A link on the way back could be the agent's too, unless it lies outside the project.
    for (const auto& link : back->links)
        if (sys::within(link.path, project)) return std::nullopt;
    const std::string repository = sys::parent(sys::parent(own->path));
    if (host.inspect(sys::under(repository, "HEAD")).type != host::FileType::file) return std::nullopt;
    return Worktree{repository, own->path};
}

void add_worktree(Planning& planning, const sys::Strings& writable) {
    const auto worktree = find_worktree(planning.host, planning.session.project);
    if (!worktree || sys::within_any(worktree->own, writable) || host::is_reserved(worktree->repository))
        return;
    for (const auto& home : planning.homes)
        if (sys::within(home, worktree->repository)) return;
    constexpr const char* reason = "the project's git repository";
    const auto at = [&](const char* name) {
        return planning.host.resolve(sys::under(worktree->repository, name));
    };
    planning.table.put(at("."), Mount::Kind::writable, reason);
    // The other checkouts run these, and the pointers in worktrees/ decide what later launches trust.
    for (const char* name : {"config", "hooks", "modules", "worktrees"})
        planning.table.deny_writes(at(name), reason, false, MountTable::IfMissing::directory);
    planning.table.put({Mount::Kind::writable, worktree->own, worktree->own, reason});
    hide_other_checkouts(planning, *worktree);
}

} // namespace policy
