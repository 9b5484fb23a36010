#include "snapshot/differences.hpp"

#include "sys/path.hpp"

#include <ranges>

namespace snapshot {
namespace {

bool is_directory(const Entry* entry) { return entry != nullptr && entry->is_directory(); }

// A file that was not read counts as changed whenever its stamp has.
bool has_same_content(const Entry& before, const Entry& now) {
    if ((before.mode & S_IFMT) != (now.mode & S_IFMT)) return false;
    if (!before.is_file()) return before.target == now.target;
    if (before.size != now.size) return false;
    return before.size == 0 ||
           (before.content.hash.empty() ? before.has_stamp_of(now) : before.content.hash == now.content.hash);
}

class Comparison {
public:
    Comparison(const Listing& before, const Listing& now) : before_(before), now_(now) {}

    // The directory is missing on a side that is not HAD_IT or HAS_IT.
    void add_directory(const std::string& path, bool had_it, bool has_it) {
        static const Directory empty{{}, true};
        const Directory* before = had_it ? find_directory(before_, path) : &empty;
        const Directory* now = has_it ? find_directory(now_, path) : &empty;
        if (before == nullptr || now == nullptr) return;
        for (const auto& entry : before->entries)
            if (const Entry* other = now->find(entry.name); other != nullptr || now->is_complete)
                add({path_in(path, entry.name), &entry, other});
        for (const auto& entry : now->entries)
            if (before->is_complete && before->find(entry.name) == nullptr)
                add({path_in(path, entry.name), nullptr, &entry});
    }

    std::vector<Difference> differences;

private:
    void add(Difference difference) {
        auto& [path, before, now, same_content, is_restorable] = difference;
        if ((before != nullptr && before->mode == 0) || (now != nullptr && now->mode == 0)) return;
        same_content = before != nullptr && now != nullptr && has_same_content(*before, *now);
        if (before != nullptr && !same_content)
            is_restorable = before->is_directory() ? before_.contains(path) : before->is_stored();
        if (!same_content || std::tie(before->mode, before->group) != std::tie(now->mode, now->group) ||
            (before->acls != now->acls && !before->has_stamp_of(*now)))
            differences.push_back(difference);
        if (is_directory(before) || is_directory(now))
            add_directory(path, is_directory(before), is_directory(now));
    }

    const Listing& before_;
    const Listing& now_;
};

// The repository's other branches belong to its other worktrees, and packed-refs to all of them.
void keep_own_branch(std::vector<Difference>& differences, const Scope& scope, const Store& store,
                     const Listing& before) {
    constexpr std::string_view prefix = "ref: ";
    const Entry* head = find_entry(before, scope.worktree + "/HEAD");
    const std::string text = head != nullptr && head->is_stored() ? store.content_of(*head) : "";
    const std::string branch =
        text.starts_with(prefix) ? sys::under(scope.repository, sys::trim(text.substr(prefix.size()))) : "";
    const std::string packed = scope.repository + "/packed-refs";
    const bool was_packed = !branch.empty() && find_entry(before, branch) == nullptr;
    const bool is_lost =
        was_packed && sys::contains(differences | std::views::transform(&Difference::path), packed);
    std::erase_if(differences, [&](const Difference& it) {
        const bool is_own = sys::within(it.path, scope.worktree) ||
                            (!is_lost && !branch.empty() && sys::within(branch, it.path));
        return it.path.starts_with('/') && !is_own && !(is_lost && it.path == packed);
    });
    for (auto& difference : differences)
        if (difference.path == packed) difference.is_restorable = false;
}

} // namespace

std::vector<Difference> compare(const Tree& tree, const Store& store, const Listing& before,
                                const Listing& now) {
    Comparison comparison(before, now);
    comparison.add_directory("", true, true);
    if (const Scope& scope = tree.scope(); !scope.repository.empty()) {
        comparison.add_directory(scope.repository, true, true);
        keep_own_branch(comparison.differences, scope, store, before);
    }
    std::ranges::sort(comparison.differences, {}, &Difference::path);
    return std::move(comparison.differences);
}

sys::Strings left_out_of(const Listing& listing) {
    sys::Strings paths;
    for (const auto& [path, directory] : listing) {
        if (!directory.is_complete) paths.push_back(path_in(path, path.empty() ? "./" : ""));
        for (const auto& entry : directory.entries)
            if (!entry.is_stored()) paths.push_back(path_in(path, entry.name));
    }
    return paths;
}

} // namespace snapshot
