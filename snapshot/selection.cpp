#include "snapshot/selection.hpp"

#include "snapshot/contents.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace snapshot {
namespace {

// Empty if HEAD names none.
std::string branch_in(const std::string& head, const std::string& repository) {
    constexpr std::string_view prefix = "ref: ";
    return head.starts_with(prefix) ? sys::under(repository, sys::trim(head.substr(prefix.size()))) : "";
}

class Selector {
public:
    Selector(const Tree& tree, const Store& store, const Listing& before, const Listing& now)
        : tree_(tree), scope_(tree.scope()), before_(before), now_(now), differences_(compare(before, now)),
          repository_(scope_.repository.empty() ? ".git" : scope_.repository) {
        const Entry* head =
            find_entry(before, (scope_.repository.empty() ? repository_ : scope_.worktree) + "/HEAD");
        if (head != nullptr && head->is_file() && head->is_stored())
            branch_ = branch_in(store.content_of(*head), repository_);
    }

    // With the directories that must be there for them.
    void keep_named(const sys::Strings& paths) {
        std::erase_if(differences_, [&](const Difference& it) {
            const auto needs_it = [&](const std::string& path) {
                return sys::within(path, it.path) && it.before != nullptr && !it.has_same_content;
            };
            return !is_named(paths, it.path) && std::ranges::none_of(paths, needs_it);
        });
    }

    // A repository keeps its later objects, which clones may use. The index of a pack is of no use without
    // it.
    void spare_objects() {
        std::erase_if(differences_, [&](const Difference& it) {
            if (!is_git_object(it.path)) return false;
            if (it.before == nullptr) return before_.contains(it.path.substr(0, it.path.rfind("/objects/")));
            const Entry* pack = find_entry(before_, it.path.substr(0, it.path.rfind('.')) + ".pack");
            return pack != nullptr && pack != it.before && !pack->is_stored();
        });
    }

    // A file that was moved keeps its inode.
    void spare_moved() {
        std::map<std::uint64_t, Difference> lost;
        for (const auto& it : differences_)
            if (const Directory* directory = find_directory(before_, it.path);
                it.before != nullptr &&
                (!it.is_restorable || (it.now == nullptr && directory != nullptr && !directory->is_complete)))
                lost[it.before->inode] = it;
        for (const auto& it : std::vector(differences_))
            if (it.before == nullptr && lost.contains(it.now->inode) &&
                is_moved(*lost[it.now->inode].before, it))
                spare(it.path, sys::cat("it may be what has become of ", lost[it.now->inode].path));
    }

    // In the main checkout, those are the worktrees outside the project, with their branches.
    void spare_other_checkouts() {
        const Directory* worktrees = find_directory(now_, ".git/worktrees");
        for (const auto& entry : worktrees == nullptr ? std::vector<Entry>{} : worktrees->entries)
            sys::error_of([&] {
                const std::string path = ".git/worktrees/" + entry.name;
                const std::string checkout = sys::parent(sys::trim(read_content(tree_, path + "/gitdir")));
                if (sys::within(checkout, scope_.project)) return;
                const std::string reason = "it belongs to the worktree " + checkout;
                spare(path, reason);
                const std::string branch = branch_in(read_content(tree_, path + "/HEAD"), repository_);
                if (branch.empty() || branch == branch_) return;
                spare(branch, reason);
                spare(".git/logs" + branch.substr(repository_.size()), reason);
                if (find_entry(now_, branch) == nullptr) refuse(repository_ + "/packed-refs");
            });
    }

    // In a linked worktree, the checkouts share all refs but its own branch.
    void spare_shared_refs() {
        const bool needs_packed = !branch_.empty() && find_entry(before_, branch_) == nullptr;
        for (const auto& it : std::vector(differences_)) {
            if (!it.path.starts_with('/') || is_git_object(it.path) ||
                sys::within(it.path, scope_.worktree) ||
                (!branch_.empty() && sys::within(branch_, it.path)) ||
                (it.before != nullptr ? it.before : it.now)->is_directory())
                continue;
            if (sys::includes(it.path, "/reftable/") || (needs_packed && it.path.ends_with("/packed-refs"))) {
                refuse(it.path);
                spare(branch_, "its earlier commit is not known");
            } else {
                spare(it.path, "the repository's checkouts share it");
            }
        }
    }

    Selection finish() { return {std::move(differences_), std::move(notes_)}; }

private:
    // A new file can get the number of one that was removed. Not every file system tells when a file was
    // made.
    [[nodiscard]] bool is_moved(const Entry& lost, const Difference& added) const {
        struct statx status{};
        statx(tree_.open(directory_of(added.path)).get(), added.now->name.c_str(), AT_SYMLINK_NOFOLLOW,
              STATX_BTIME, &status);
        const auto birth = std::chrono::seconds(status.stx_btime.tv_sec) +
                           std::chrono::nanoseconds(status.stx_btime.tv_nsec);
        return lost.is_directory() == added.now->is_directory() &&
               std::cmp_less_equal(birth.count(), lost.change_time);
    }

    // Also the directories that it needs.
    void spare(const std::string& path, const std::string& reason) {
        if (path.empty() || std::erase_if(differences_, [&](const Difference& it) {
                                return sys::within(it.path, path);
                            }) == 0)
            return;
        std::erase_if(differences_, [&](const Difference& it) {
            return it.before == nullptr && sys::within(path, it.path);
        });
        notes_.push_back(sys::cat(path, " stays as it is, since ", reason));
    }

    void refuse(const std::string& path) {
        for (auto& difference : differences_)
            if (difference.path == path) difference.is_restorable = false;
    }

    const Tree& tree_;
    const Scope& scope_;
    const Listing& before_;
    const Listing& now_;
    std::vector<Difference> differences_;
    std::string repository_, branch_; // the latter is the one that was checked out
    sys::Strings notes_;
};

} // namespace

bool is_named(const sys::Strings& paths, const std::string& path) {
    return paths.empty() || sys::within_any(path, paths);
}

Selection select(const Tree& tree, const Store& store, const Listing& before, const Listing& now,
                 const sys::Strings& paths) {
    Selector selector(tree, store, before, now);
    selector.keep_named(paths);
    selector.spare_objects();
    selector.spare_moved();
    selector.spare_other_checkouts();
    selector.spare_shared_refs();
    return selector.finish();
}

} // namespace snapshot
