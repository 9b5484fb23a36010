#include "snapshot/restore.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <ranges>

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace snapshot {
namespace {

// Without its group, the file is closed to the one that it has instead.
void set_access(const sys::Fd& file, const Entry& entry) {
    const std::string path = sys::fd_path(file.get());
    const bool has_group =
        sys::status_of(file.get()).st_gid == entry.group || chown(path.c_str(), -1U, entry.group) == 0;
    for (size_t index = 0; entry.has_acls && index < acl_attributes.size(); ++index)
        if (const char* name = acl_attributes.at(index); entry.acls.empty() || entry.acls.at(index).empty())
            removexattr(path.c_str(), name);
        else
            sys::check(setxattr(path.c_str(), name, entry.acls[index].data(), entry.acls[index].size(), 0),
                       "cannot set its ACL");
    sys::check(chmod(path.c_str(), entry.mode & (has_group ? ALLPERMS : S_IRWXU | S_IRWXO)),
               "cannot set its mode");
}

class Restorer {
public:
    Restorer(const Tree& tree, const Store& store) : tree_(tree), store_(store) {}

    // Removes what was added, or has another type.
    void clear(const Difference& difference) {
        const auto& [path, before, now, same_content, is_restorable] = difference;
        if (now == nullptr || (before != nullptr && before->is_directory() == now->is_directory())) return;
        const sys::Fd directory = open_parent(path);
        if (now->is_directory()
                ? unlinkat(directory.get(), now->name.c_str(), AT_REMOVEDIR) == 0
                : is_saved(directory, *now) && unlinkat(directory.get(), now->name.c_str(), 0) == 0) {
            result.restored += before == nullptr ? 1 : 0;
        } else if (before != nullptr) {
            set_aside(directory, path);
        } else if (last_kept_.empty() || !sys::within(last_kept_, path)) {
            result.kept.push_back(path + " is new, and stays, since undo has no copy of it");
            last_kept_ = path;
        }
    }

    void put_back(const Difference& difference) {
        const auto& [path, before, now, same_content, is_restorable] = difference;
        if (before == nullptr) return;
        if (same_content) {
            if (before->is_file()) set_access(tree_.open(path), *before);
        } else if (before->is_directory()) {
            const sys::Fd directory = open_parent(path);
            if (sys::status_in(directory.get(), before->name)) set_aside(directory, path);
            sys::make_exact(directory.get(), before->name);
        } else {
            replace(path, *before, now);
        }
        if (before->is_directory()) directories_[path] = *before;
        ++result.restored;
    }

    // Children first, since a directory's mode may shut us out.
    void finish_directories() {
        for (const auto& directory : directories_ | std::views::reverse)
            attempt(directory.first, [&] { set_access(tree_.open(directory.first), directory.second); });
        for (const auto& [path, mode] : opened_ | std::views::reverse)
            if (!directories_.contains(path))
                sys::error_of([&] { chmod(sys::fd_path(tree_.open(path).get()).c_str(), mode); });
    }

    void attempt(const std::string& path, const auto& work) {
        if (const std::string error = sys::error_of(work); !error.empty())
            result.failures.push_back(sys::cat("cannot restore ", path, ": ", error));
    }

    Restoration result;

private:
    // It is made writable for the time being.
    sys::Fd open_parent(const std::string& path) {
        sys::Fd directory = tree_.open(directory_of(path));
        if (const mode_t mode = sys::status_of(directory.get()).st_mode & ALLPERMS;
            (mode & S_IRWXU) != S_IRWXU && chmod(sys::fd_path(directory.get()).c_str(), mode | S_IRWXU) == 0)
            opened_.emplace(directory_of(path), mode);
        return directory;
    }

    // Whether the store has the file as it is at this moment. Its change time does not tell, since removing
    // another link to it sets that too.
    [[nodiscard]] static bool is_saved(const sys::Fd& directory, const Entry& entry) {
        const auto status = sys::status_in(directory.get(), entry.name);
        if (!status || !entry.is_file()) return !status || S_ISLNK(status->st_mode);
        const auto time =
            std::chrono::seconds(status->st_mtim.tv_sec) + std::chrono::nanoseconds(status->st_mtim.tv_nsec);
        return entry.is_stored() && status->st_ino == entry.inode &&
               std::cmp_equal(status->st_size, entry.size) &&
               (std::cmp_less_equal(time.count(), entry.change_time) ||
                status->st_mtim.tv_sec > status->st_ctim.tv_sec);
    }

    void set_aside(const sys::Fd& directory, const std::string& path) {
        result.kept.push_back(
            sys::cat("undo has no copy of the later ", path, ", which is now ",
                     path_in(directory_of(path), sys::move_aside(directory.get(), sys::leaf(path)))));
    }

    void replace(const std::string& path, const Entry& before, const Entry* now) {
        const sys::Fd directory = open_parent(path);
        const std::string name = ".agent-sandbox-" + sys::random_token();
        const char* unfinished = name.c_str();
        try {
            if (before.is_file()) {
                const sys::Fd file = sys::checked_fd(
                    openat(directory.get(), unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                    "cannot write it");
                sys::write_all(file.get(), store_.content_of(before));
                set_access(file, before);
                // NFS reports a full disk when a descriptor is closed.
                sys::check(close(dup(file.get())), "cannot write it");
            } else {
                sys::check(symlinkat(before.target.c_str(), directory.get(), unfinished),
                           "cannot make a link");
            }
            if (sys::status_in(directory.get(), before.name) &&
                (now == nullptr || !is_saved(directory, *now)))
                set_aside(directory, path);
            sys::check(renameat(directory.get(), unfinished, directory.get(), before.name.c_str()),
                       "cannot replace it");
        } catch (const sys::Error&) {
            unlinkat(directory.get(), unfinished, 0);
            throw;
        }
    }

    const Tree& tree_;
    const Store& store_;
    std::map<std::string, Entry> directories_; // whose access is to be set at the end
    std::map<std::string, mode_t> opened_;
    std::string last_kept_;
};

} // namespace

Restoration restore(const Tree& tree, const Store& store, const std::vector<Difference>& differences) {
    Restorer restorer(tree, store);
    for (const auto& difference : differences | std::views::reverse)
        if (difference.is_restorable) restorer.attempt(difference.path, [&] { restorer.clear(difference); });
    for (const auto& difference : differences)
        restorer.attempt(difference.path, [&] {
            if (!difference.is_restorable) sys::fail("the snapshot has no copy of it");
            restorer.put_back(difference);
        });
    restorer.finish_directories();
    return restorer.result;
}

} // namespace snapshot
