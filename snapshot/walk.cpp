#include "snapshot/walk.hpp"

#include "sys/file.hpp"
#include "sys/path.hpp"

#include <climits>
#include <set>

#include <dirent.h>
#include <fcntl.h>

namespace snapshot {
namespace {

constexpr size_t most_entries = 200'000, most_compared = 2'000'000;
constexpr std::uint64_t billion = 1'000'000'000;

// Environments and caches are known by their names, or by a file that their tools put at the top.
constexpr const char* rebuilt_names = "node_modules __pycache__ .tox .nox";
constexpr std::array rebuilt_marks{"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"};

class Walk {
public:
    Walk(const Tree& tree, const Listing* earlier, Deadline deadline)
        : tree_(tree), scope_(tree.scope()), earlier_(earlier), deadline_(deadline) {
        for (const auto& path : scope_.hidden)
            hidden_.insert(path.starts_with(scope_.project + "/") ? path.substr(scope_.project.size() + 1)
                                                                  : path);
    }

    Listing run() {
        Listing listing;
        sys::Strings level{""};
        if (!scope_.repository.empty()) level.push_back(scope_.repository);
        while (!level.empty()) {
            std::vector<std::optional<Directory>> found(level.size());
            in_parallel(level.size(), [&](size_t index) { found[index] = list(level[index]); });
            sys::Strings below;
            for (size_t index = 0; index < level.size(); ++index)
                if (auto& directory = found[index]) {
                    for (const auto& entry : directory->entries)
                        if (entry.is_directory()) below.push_back(path_in(level[index], entry.name));
                    listing[level[index]] = std::move(*directory);
                }
            level = std::move(below);
        }
        return listing;
    }

private:
    [[nodiscard]] bool is_spent() const {
        return count_ >= (earlier_ == nullptr ? most_entries : most_compared) || has_passed(deadline_);
    }

    // None for a directory that is not to be listed. One that cannot be is incomplete.
    std::optional<Directory> list(const std::string& path) {
        // What an earlier listing has is compared, even if the agent has made it look like a cache since.
        const Directory* before = earlier_ == nullptr ? nullptr : find_directory(*earlier_, path);
        const bool is_needed = path.empty() || before != nullptr;
        if (const Entry* entry = earlier_ == nullptr || is_needed ? nullptr : find_entry(*earlier_, path);
            entry != nullptr && entry->is_directory())
            return std::nullopt;
        if (!is_needed && sys::is_one_of(sys::leaf(path), rebuilt_names)) return std::nullopt;
        Directory directory;
        const bool is_wanted = before == nullptr || before->is_complete || !before->entries.empty();
        if (is_wanted && !is_spent() && path.size() < PATH_MAX)
            sys::error_of([&] { read_entries(path, directory); });
        std::ranges::sort(directory.entries, {}, &Entry::name);
        const auto has = [&](const char* name) { return directory.find(name) != nullptr; };
        if (!is_needed && std::ranges::any_of(rebuilt_marks, has)) return std::nullopt;
        return directory;
    }

    void read_entries(const std::string& path, Directory& directory) {
        constexpr size_t between_checks = 256;
        const std::unique_ptr<DIR, int (*)(DIR*)> stream(
            fdopendir(openat(tree_.open(path).get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), closedir);
        if (!stream) sys::fail_errno("cannot list ", path);
        for (errno = 0; const dirent* found = readdir(stream.get()); errno = 0) {
            if (++count_ % between_checks == 0 && is_spent()) return;
            if (const std::string name = found->d_name; name != "." && name != "..")
                if (auto entry = examine(dirfd(stream.get()), path, name))
                    directory.entries.push_back(std::move(*entry));
        }
        directory.is_complete = errno == 0;
    }

    // Of a worktree's repository, only its own directory and the branches count.
    [[nodiscard]] bool is_left_alone(const std::string& path) const {
        const auto touches = [&](const std::string& part) {
            return sys::within(path, part) || sys::within(part, path);
        };
        return hidden_.contains(path) ||
               (path.starts_with('/') && !touches(scope_.worktree) &&
                !touches(scope_.repository + "/refs/heads") && !touches(scope_.repository + "/packed-refs"));
    }

    // None if it has gone meanwhile.
    [[nodiscard]] std::optional<Entry> examine(int directory, const std::string& path,
                                               const std::string& name) const {
        if ((!hidden_.empty() || path.starts_with('/')) && is_left_alone(path_in(path, name)))
            return Entry{name};
        struct statx status{};
        // An NFS client would otherwise miss, for up to a minute, what a job has written.
        const int flags =
            AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | (earlier_ == nullptr ? 0 : AT_STATX_FORCE_SYNC);
        if (statx(directory, name.c_str(), flags, STATX_BASIC_STATS, &status) < 0) {
            if (errno != ENOENT) sys::fail_errno("cannot examine ", name);
            return std::nullopt;
        }
        Entry entry{name,
                    status.stx_mode,
                    status.stx_gid,
                    status.stx_size,
                    status.stx_ino,
                    static_cast<std::uint64_t>(status.stx_ctime.tv_sec) * billion + status.stx_ctime.tv_nsec};
        // It is only a mount point; see held/files.hpp.
        if (entry.is_file() && entry.size == 0 && (entry.mode & S_ISVTX) != 0) return std::nullopt;
        if (S_ISLNK(entry.mode))
            entry.target = sys::read_link(sys::under(sys::fd_path(directory), name)).value_or("");
        return entry.is_file() || entry.is_directory() || !entry.target.empty() ? entry : Entry{name};
    }

    const Tree& tree_;
    const Scope& scope_;
    const Listing* earlier_;
    Deadline deadline_;
    std::set<std::string> hidden_;
    std::atomic<size_t> count_ = 0;
};

} // namespace

Listing walk(const Tree& tree, Deadline deadline) { return Walk(tree, nullptr, deadline).run(); }

Listing walk_again(const Tree& tree, const Listing& earlier) {
    return Walk(tree, &earlier, Deadline::max()).run();
}

} // namespace snapshot
