#include "snapshot/differences.hpp"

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
            (before->has_acls && now->has_acls && before->acls != now->acls))
            differences.push_back(difference);
        if (is_directory(before) || is_directory(now))
            add_directory(path, is_directory(before), is_directory(now));
    }

    const Listing& before_;
    const Listing& now_;
};

} // namespace

std::vector<Difference> compare(const Listing& before, const Listing& now) {
    Comparison comparison(before, now);
    comparison.add_directory("", true, true);
    // The first of the absolute paths is a worktree's repository.
    if (const auto repository = before.lower_bound("/");
        repository != before.end() && repository->first.starts_with('/'))
        comparison.add_directory(repository->first, true, true);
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
