#include "held/search.hpp"

#include "host/this_host.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <climits>
#include <cstring>

#include <fcntl.h>
#include <unistd.h>

namespace held {
namespace {

constexpr size_t max_index_size = size_t{256} << 20;
constexpr size_t longest_repository = PATH_MAX - 512;
// git reaches a repository's files and submodules by relative paths, each of which can be that much longer.
constexpr size_t longest_searched = longest_repository + PATH_MAX;

// Each entry of an index has its mode, in every version of the format. Other bytes may look the same.
std::string stamp_of_index_with_repositories(const std::string& project, const std::string& known) try {
    constexpr std::string_view repository_mode("\0\0\xe0\0", 4);
    const sys::Fd index = sys::open_exact(project + "/.git/index");
    std::string stamp = sys::stamp_of(sys::status_of(index.get()));
    if (stamp == known) return stamp;
    const std::string bytes = sys::read_regular(index, max_index_size, "the index");
    return memmem(bytes.data(), bytes.size(), repository_mode.data(), repository_mode.size()) == nullptr
               ? ""
               : stamp;
} catch (const sys::Error&) {
    return {};
}

// Each name, with its S_IFMT bits.
std::map<std::string, mode_t> entries_of(const sys::Fd& directory) {
    auto entries = sys::list_modes(sys::fd_path(directory.get()));
    for (auto& [name, mode] : entries)
        if (const auto status = mode == 0 ? sys::status_in(directory.get(), name) : std::nullopt)
            mode = status->st_mode & S_IFMT;
    return entries;
}

// Whether git writes in the entry NAME of the git directory REPOSITORY. Hooks are protected paths, and
// git-annex keeps links of its own. A bare repository may hold checkouts.
bool is_gits(const std::string& repository, const std::string& name) {
    if (sys::includes(repository + "/", "/.git/")) return name != "hooks" && name != "annex";
    return sys::is_one_of(name, "logs refs reftable objects info modules worktrees rebase-merge rebase-apply "
                                "sequencer rr-cache lfs");
}

// A branch can have any name, so what looks like a repository among refs or logs is none.
bool may_hold_repository(const std::string& repository, const std::string& path) {
    return repository.empty() || sys::within_any(path, {repository + "/modules", repository + "/worktrees"});
}

} // namespace

Search::Search(const std::string& project, const Places& places, std::string directory)
    : index_stamp(stamp_of_index_with_repositories(project, "")), places_(places), pending_{{project}},
      directory_(std::move(directory)) {
    if (const auto worktree = policy::find_worktree(host::ThisFilesystem(), project))
        pending_.push_back({worktree->repository});
}

void Search::advance(std::chrono::milliseconds time) {
    const auto start = std::chrono::steady_clock::now();
    while (!pending_.empty() && std::chrono::steady_clock::now() < start + time) {
        const Place place = std::move(pending_.back());
        pending_.pop_back();
        sys::error_of([&] { visit(place); });
    }
    spent_ += std::chrono::steady_clock::now() - start;
    // The file's time is that of the next search.
    const time_t next = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() + 100 * spent_);
    const std::array<timespec, 2> times{{{next, 0}, {next, 0}}};
    if (directory_.empty()) return;
    if (const sys::Fd file(open((directory_ + "/next-search").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        file)
        futimens(file.get(), times.data());
}

std::chrono::milliseconds pause_after_search(const std::string& directory) {
    struct stat status{};
    if (directory.empty() || lstat((directory + "/next-search").c_str(), &status) < 0) return {};
    return std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::system_clock::from_time_t(status.st_mtime) - std::chrono::system_clock::now());
}

void Search::add_repositories(const std::string& path, const sys::Fd& directory, bool has_git, bool is_bare) {
    const auto add = [&](const std::string& repository, const char* mark) {
        if (path.size() <= longest_repository) {
            repositories.push_back(repository);
            return;
        }
        // git reaches its files by relative paths, where ours would be too long.
        warnings.insert(sys::cat("the path of a repository below ", path.substr(0, 200),
                                 " is too long for it to be checked; its ", mark, " is now ",
                                 sys::move_aside(directory.get(), mark)));
    };
    if (has_git) add(path + "/.git", ".git");
    if (is_bare) add(path, "HEAD");
}

void Search::visit(const Place& place) {
    const std::string& path = place.path;
    if (places_.is_hidden(path)) return;
    const sys::Fd directory = sys::open_exact(path);
    // git can go through a directory that we cannot list.
    if (const struct stat status = sys::status_of(directory.get());
        (status.st_mode & (S_IRUSR | S_IXUSR)) == S_IXUSR)
        chmod(sys::fd_path(directory.get()).c_str(), (status.st_mode & ALLPERMS) | S_IRUSR);
    const auto entries = entries_of(directory);
    const bool is_named = sys::leaf(path) == ".git";
    const bool is_bare =
        !is_named && entries.contains("HEAD") &&
        (entries.contains("commondir") || (entries.contains("objects") && entries.contains("refs")));
    add_repositories(path, directory, entries.contains(".git"), is_bare);
    const std::string& repository =
        is_named || (is_bare && may_hold_repository(place.repository, path)) ? path : place.repository;
    const auto earlier = std::ssize(pending_);
    for (const auto& [name, mode] : entries) {
        if (S_ISDIR(mode) && path.size() < longest_searched)
            pending_.push_back(
                {sys::under(path, name), repository != path || is_gits(path, name) ? repository : ""});
        if (S_ISLNK(mode) && !repository.empty()) links[sys::under(path, name)] = repository;
    }
    // A .git is visited next, before git has had time to change much in it.
    std::partition(pending_.begin() + earlier, pending_.end(),
                   [](const Place& it) { return !it.path.ends_with("/.git"); });
}

bool may_have_new_repository(const std::string& project, const Places& places, const State& state,
                             std::uint64_t start) {
    const sys::Fd top = sys::open_exact(project);
    for (const auto& [name, mode] : entries_of(top)) {
        if (!S_ISDIR(mode) || places.is_hidden(sys::under(project, name))) continue;
        const auto status = sys::status_in(top.get(), name);
        const std::string repository = sys::cat(project, "/", name, "/.git");
        if (struct stat ignored{};
            status && (change_time_of(*status) >= start || (!sys::contains(state.repositories, repository) &&
                                                            lstat(repository.c_str(), &ignored) == 0)))
            return true;
    }
    for (const char* name : {"/.git/logs", "/.git/logs/refs", "/.git/logs/refs/heads", "/.claude/worktrees"})
        if (struct stat status{};
            lstat((project + name).c_str(), &status) == 0 && change_time_of(status) >= start)
            return true;
    const std::string index = stamp_of_index_with_repositories(project, state.searched_index);
    return !index.empty() && index != state.searched_index;
}

} // namespace held
