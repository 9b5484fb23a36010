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
    Walk(const Tree& tree, const Listing* earlier, std::shared_future<Listing> previous, Deadline deadline)
        : tree_(tree), scope_(tree.scope()), earlier_(earlier), previous_(std::move(previous)),
          deadline_(deadline) {
        for (const auto& path : scope_.hidden)
            if (path.starts_with(scope_.project + "/"))
                hidden_.insert(path.substr(scope_.project.size() + 1));
            else if (!scope_.repository.empty() && sys::within(path, scope_.repository))
                hidden_.insert(path);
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
                        if (entry.is_directory() && entry.name != ".")
                            below.push_back(path_in(level[index], entry.name));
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
        const auto may_skip = [&] {
            return !is_needed && !is_git_path(path + "/") &&
                   (!previous_.valid() || !std::shared_future(previous_).get().contains(path));
        };
        if (const Entry* entry = earlier_ == nullptr || is_needed ? nullptr : find_entry(*earlier_, path);
            entry != nullptr && entry->is_directory())
            return std::nullopt;
        if (sys::is_one_of(sys::leaf(path), rebuilt_names) && may_skip()) return std::nullopt;
        Directory directory;
        const bool is_wanted = before == nullptr || before->is_complete || !before->entries.empty();
        if (is_wanted && !is_spent() && path.size() < PATH_MAX)
            sys::error_of([&] { read_entries(path, directory); });

        const auto has = [&](const char* name) { return directory.find(name) != nullptr; };
        if (std::ranges::any_of(rebuilt_marks, has) && may_skip()) return std::nullopt;
        return directory;
    }

    void read_entries(const std::string& path, Directory& directory) {
        constexpr size_t between_checks = 256;
        const std::unique_ptr<DIR, int (*)(DIR*)> stream(
            fdopendir(sys::check(openat(tree_.open(path).get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                 "cannot list ", path)),
            closedir);
        if (!stream) sys::fail_errno("cannot list ", path);
        sys::Strings names;
        bool is_cut = false;
        for (errno = 0; const dirent* found = readdir(stream.get()); errno = 0) {
            if (const std::string_view name = found->d_name; name != ".." && (name != "." || path.empty()))
                names.emplace_back(name);
            is_cut = ++count_ % between_checks == 0 && is_spent();
            if (is_cut) break;
        }
        const bool has_all = !is_cut && errno == 0;
        std::ranges::sort(names);
        directory.entries.reserve(names.size());
        for (const auto& name : names) {
            if (directory.entries.size() % between_checks == between_checks - 1 && has_passed(deadline_))
                return;
            if (auto entry = examine(dirfd(stream.get()), path, name))
                directory.entries.push_back(std::move(*entry));
        }
        directory.is_complete = has_all;
    }

    // Of a worktree's repository, only its own directory, the refs and the objects count.
    [[nodiscard]] bool is_left_alone(const std::string& path) const {
        const auto touches = [&](const std::string& part) {
            return sys::within(path, part) || sys::within(part, path);
        };
        return hidden_.contains(path) ||
               (path.starts_with('/') && !touches(scope_.worktree) &&
                !sys::is_one_of(sys::components(path.substr(scope_.repository.size())).at(0),
                                "refs packed-refs reftable objects"));
    }

    // None if it has gone meanwhile, or is a socket or the like.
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
        if (name == ".") entry.change_time = 0; // each launch sets it
        return entry.is_file() || entry.is_directory() || !entry.target.empty()
                   ? std::optional(std::move(entry))
                   : std::nullopt;
    }

    const Tree& tree_;
    const Scope& scope_;
    const Listing* earlier_;
    std::shared_future<Listing> previous_;
    Deadline deadline_;
    std::set<std::string> hidden_;
    std::atomic<size_t> count_ = 0;
};

} // namespace

Listing walk(const Tree& tree, const std::shared_future<Listing>& previous, Deadline deadline) {
    return Walk(tree, nullptr, previous, deadline).run();
}

Listing walk_again(const Tree& tree, const Listing& earlier) {
    return Walk(tree, &earlier, {}, Deadline::max()).run();
}

} // namespace snapshot
