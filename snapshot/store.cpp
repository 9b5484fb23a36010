#include "snapshot/store.hpp"

#include "sys/clock.hpp"
#include "sys/directory.hpp"
#include "sys/record.hpp"

#include <set>

#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <unistd.h>

namespace snapshot {
namespace {

constexpr std::string_view header = "agent-sandbox snapshot 1\n";
constexpr std::uint64_t max_size = std::uint64_t{2} << 30, max_days = 30, max_records = 100;

sys::Strings files_of(const Record& record) {
    sys::Strings names{record.session + ".snapshot", record.listing + ".listing"};
    if (!record.overlay.empty()) names.push_back(record.overlay + ".overlay");
    for (const auto& pack : record.packs) names.push_back(pack + ".pack");
    return names;
}

// OVERLAY has made the listing EARLIER. Afterwards it makes LISTING.
void extend(Overlay& overlay, const Listing& earlier, const Listing& listing) {
    for (const auto& [path, directory] : listing)
        if (const Directory* before = find_directory(earlier, path);
            before == nullptr || *before != directory)
            overlay.changed[path] = directory;
    for (const auto& [path, directory] : earlier)
        if (!listing.contains(path)) {
            overlay.changed.erase(path);
            overlay.removed.push_back(path);
        }
}

size_t entries_in(const Listing& listing) {
    size_t count = 0;
    for (const auto& [path, directory] : listing) count += 1 + directory.entries.size();
    return count;
}

} // namespace

std::string hash_of(std::string_view bytes) {
    std::string hash(SHA256_DIGEST_LENGTH, '\0');
    if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
               reinterpret_cast<unsigned char*>(hash.data())) == nullptr)
        sys::fail("cannot compute a hash");
    return hash;
}

Store::Store(const std::string& path)
    : directory_(sys::open_exact(path)),
      lock_(sys::checked_fd(openat(directory_.get(), "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                            "cannot write in ", path)) {
    flock(lock_.get(), LOCK_EX); // some file systems have no locks
    for (const auto& name : sys::names_in(directory_.get())) {
        if (!name.ends_with(".snapshot")) continue;
        records_.push_back(sys::with_context(sys::cat(path, "/", name), [&] {
            const std::string text = sys::read_in(directory_.get(), name, SIZE_MAX).value_or("");
            if (!text.starts_with(header)) sys::fail("it is damaged, or comes from a newer agent-sandbox");
            return sys::decode<Record>(std::string_view(text).substr(header.size()));
        }));
    }
    std::ranges::sort(records_, std::greater(), &Record::time);
}

Store::~Store() {
    if (pack_) unlinkat(directory_.get(), (pack_name_ + ".pack").c_str(), 0);
}

std::string Store::text_of(const std::string& name) const {
    return sys::read_regular(sys::open_exact(directory_.get(), name), SIZE_MAX, name);
}

Overlay Store::overlay_of(const Record& record) const {
    return record.overlay.empty() ? Overlay{} : sys::decode<Overlay>(text_of(record.overlay + ".overlay"));
}

Listing Store::listing_of(const Record& record) const {
    return sys::with_context("the snapshot of session " + record.session + " is damaged", [&] {
        auto listing = sys::decode<Listing>(text_of(record.listing + ".listing"));
        Overlay overlay = overlay_of(record);
        for (const auto& path : overlay.removed) listing.erase(path);
        for (auto& [path, directory] : overlay.changed) listing[path] = std::move(directory);
        return listing;
    });
}

std::string Store::content_of(const Entry& entry) const {
    std::string bytes(entry.size, '\0');
    if (bytes.empty()) return bytes;
    const sys::Fd pack = sys::checked_fd(
        openat(directory_.get(), (entry.content.pack + ".pack").c_str(), O_RDONLY | O_CLOEXEC),
        "cannot read the stored copy");
    sys::check(pread(pack.get(), bytes.data(), bytes.size(), static_cast<off_t>(entry.content.offset)),
               "cannot read the stored copy");
    if (hash_of(bytes) != entry.content.hash) sys::fail("the stored copy is damaged");
    return bytes;
}

std::uint64_t Store::size_of(const std::string& name) const {
    const auto status = sys::status_in(directory_.get(), name);
    return status ? static_cast<std::uint64_t>(status->st_size) : 0;
}

bool Store::is_full(const Record& record) const {
    std::uint64_t size = 0;
    for (const auto& name : files_of(record)) size += size_of(name);
    return size > max_size / 2;
}

Content Store::add_content(std::string hash, std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    if (!pack_)
        pack_ = sys::checked_fd(openat(directory_.get(), (pack_name_ + ".pack").c_str(),
                                       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                "cannot write a pack");
    sys::write_all(pack_.get(), bytes);
    return {std::move(hash), pack_name_, std::exchange(pack_size_, pack_size_ + bytes.size())};
}

// The record comes last, so a snapshot is whole or is not there.
void Store::add_record(Record record, const Listing& listing, const Record& base, const Listing& earlier) {
    if (pack_) sys::check(fsync(pack_.get()), "cannot write a pack");
    std::set<std::string> packs;
    for (const auto& [path, directory] : listing)
        for (const auto& entry : directory.entries)
            if (!entry.content.pack.empty()) packs.insert(entry.content.pack);
    record.packs.assign(packs.begin(), packs.end());

    Overlay overlay;
    if (!earlier.empty()) extend(overlay = overlay_of(base), earlier, listing);
    if (constexpr size_t share = 8;
        earlier.empty() ||
        (entries_in(overlay.changed) + overlay.removed.size()) * share > entries_in(listing)) {
        record.listing = sys::random_token();
        sys::replace_file(directory_.get(), record.listing + ".listing", sys::encode(listing));
    } else {
        std::tie(record.listing, record.overlay) = std::pair(base.listing, sys::random_token());
        sys::replace_file(directory_.get(), record.overlay + ".overlay", sys::encode(overlay));
    }
    // The clocks of login nodes may differ, and the order must hold.
    if (!records_.empty()) record.time = std::max(record.time, records_[0].time + 1);
    sys::replace_file(directory_.get(), record.session + ".snapshot", sys::cat(header, sys::encode(record)));
    records_.insert(records_.begin(), std::move(record));
    pack_.close();
}

void Store::prune() {
    const std::uint64_t oldest = (sys::seconds_now() - max_days * 24 * 3600) * 1000;
    std::set<std::string> kept{"lock"};
    sys::Strings dropped;
    std::uint64_t size = 0;
    for (size_t index = 0; index < records_.size(); ++index) {
        const sys::Strings names = files_of(records_[index]);
        for (const auto& name : names)
            if (!kept.contains(name) && !name.ends_with(".snapshot")) size += size_of(name);
        if (index == 0 || (size <= max_size && index < max_records && records_[index].time >= oldest))
            kept.insert(names.begin(), names.end());
        else
            sys::append(dropped, names);
    }
    // Where locks do not work, a file that we do not know may be part of a snapshot that is being taken.
    for (const auto& name : sys::names_in(directory_.get()))
        if (const auto status = kept.contains(name) ? std::nullopt : sys::status_in(directory_.get(), name);
            status && status->st_mtime + 3600 < static_cast<long>(sys::seconds_now()))
            dropped.push_back(name);
    for (const auto& name : dropped)
        if (!kept.contains(name)) unlinkat(directory_.get(), name.c_str(), 0);
}

} // namespace snapshot
