#include "snapshot/contents.hpp"

#include "sys/clock.hpp"
#include "sys/file.hpp"

#include <sys/xattr.h>

namespace snapshot {
namespace {

struct Item {
    const std::string* directory;
    Entry* entry;

    [[nodiscard]] std::string path() const { return path_in(*directory, entry->name); }
};

sys::Strings read_acls(const sys::Fd& found, bool is_directory) {
    constexpr size_t max_acl_size = 8192;
    sys::Strings acls(acl_attributes.size());
    for (size_t index = 0; index < (is_directory ? acls.size() : 1); ++index) {
        std::array<char, max_acl_size> bytes;
        const ssize_t size =
            getxattr(sys::fd_path(found.get()).c_str(), acl_attributes.at(index), bytes.data(), bytes.size());
        if (size > 0) acls[index].assign(bytes.data(), static_cast<size_t>(size));
    }
    return sys::join(acls, "").empty() ? sys::Strings{} : acls;
}

// Some file systems keep whole seconds, by a server's clock.
bool is_recent(const Entry& entry) {
    constexpr std::uint64_t margin = 2;
    constexpr std::uint64_t billion = 1'000'000'000;
    return entry.change_time / billion + margin >= sys::seconds_now();
}

// Lower comes first.
std::pair<int, std::uint64_t> rank_of(const Item& item) {
    constexpr std::uint64_t small = 1 << 20;
    const std::string path = item.path();
    if (is_git_object(path)) return {3, item.entry->size};
    if (item.entry->size > small) return {2, item.entry->size};
    return {is_git_path(path) ? 0 : 1, ~item.entry->change_time};
}

// Also takes the content from entries that the limit on a snapshot's size leaves no room for.
std::vector<Item> choose(Listing& listing, const std::function<bool(const std::string&)>& is_wanted) {
    std::vector<Item> files;
    std::uint64_t total = 0;
    for (auto& [path, directory] : listing)
        for (auto& entry : directory.entries)
            if (entry.is_file() && entry.size <= max_file_size &&
                (!is_wanted || is_wanted(path_in(path, entry.name)))) {
                files.push_back({&path, &entry});
                total += entry.size;
            }
    const auto is_stored = [](const Item& item) { return item.entry->is_stored(); };
    if (total <= max_snapshot_size) std::erase_if(files, is_stored);

    std::multimap<std::pair<int, std::uint64_t>, Item> ranked;
    for (const auto& item : files) ranked.emplace(rank_of(item), item);
    files.clear();
    total = 0;
    for (const auto& [rank, item] : ranked) {
        total += item.entry->size;
        if (total > max_snapshot_size)
            item.entry->content.pack.clear();
        else if (!is_stored(item))
            files.push_back(item);
    }
    return files;
}

} // namespace

std::string read_content(const Tree& tree, const std::string& path) {
    return sys::read_regular(tree.open(path), max_file_size, path);
}

void match_contents(const Tree& tree, Listing& listing, const Listing& earlier, Deadline deadline) {
    std::vector<std::pair<Item, const Entry*>> changed;
    for (auto& [path, directory] : listing) {
        const Directory* before = find_directory(earlier, path);
        for (auto& entry : directory.entries) {
            const Entry* old = before == nullptr ? nullptr : before->find(entry.name);
            if (old != nullptr && old->has_stamp_of(entry) && !old->is_recent && entry.name != ".")
                std::tie(entry.content, entry.acls, entry.has_acls) =
                    std::tie(old->content, old->acls, old->has_acls);
            else if (entry.is_file() || entry.is_directory())
                changed.emplace_back(Item{&path, &entry}, old);
        }
    }
    in_parallel(changed.size(), [&](size_t index) {
        const Item& item = changed[index].first;
        const Entry* old = changed[index].second;
        Entry& entry = *item.entry;
        entry.is_recent = true; // which has it examined again next time, unless all goes well
        if (has_passed(deadline)) return;
        sys::error_of([&] {
            const sys::Fd found = tree.open(item.path());
            entry.acls = read_acls(found, entry.is_directory());
            entry.has_acls = true;
            if (entry.is_file() && old != nullptr && old->size == entry.size && !old->content.hash.empty() &&
                hash_of(sys::read_regular(found, max_file_size, entry.name)) == old->content.hash)
                entry.content = old->content;
            entry.is_recent = is_recent(entry);
        });
    });
}

void store_contents(const Tree& tree, Listing& listing, const Listing& earlier, Store& store,
                    Deadline deadline, const std::function<bool(const std::string&)>& is_wanted) {
    const std::vector<Item> items = choose(listing, is_wanted);
    if (items.empty()) return;
    std::mutex mutex;
    std::unordered_map<std::string, Content> known; // by hash
    for (const auto& [path, directory] : earlier)
        for (const auto& entry : directory.entries)
            if (!entry.content.pack.empty()) known.emplace(entry.content.hash, entry.content);
    in_parallel(items.size(), [&](size_t index) {
        Entry& entry = *items[index].entry;
        std::string bytes;
        const auto read = [&] {
            const sys::Fd found = tree.open(items[index].path());
            bytes = sys::read_regular(found, entry.size, entry.name);
            if (!entry.has_acls) entry.acls = read_acls(found, false);
            entry.has_acls = true;
        };
        if (has_passed(deadline) || !sys::error_of(read).empty() || bytes.size() != entry.size) return;
        const std::string hash = hash_of(bytes);
        const std::scoped_lock lock(mutex);
        if (!known.contains(hash)) known.emplace(hash, store.add_content(hash, bytes));
        entry.content = known.at(hash);
    });
}

} // namespace snapshot
