// The directory that holds a project's snapshots. It is a stored format, with four kinds of files, none of
// which changes once it is whole:
//
//     SESSION.snapshot   a header line, and a Record
//     NAME.listing       a Listing
//     NAME.overlay       an Overlay
//     NAME.pack           the bytes of files, one after another
//
// Snapshots share a listing where they are nearly the same, and store each content once.
#pragma once

#include "snapshot/listing.hpp"

#include <mutex>

namespace snapshot {

// Append only.
struct Record {
    std::string session;
    std::uint64_t time = 0; // in milliseconds since 1970
    std::string command;
    bool is_undo = false; // it holds what an undo has replaced
    std::string listing = {};
    sys::Strings packs = {};  // that the listing refers to
    std::string overlay = {}; // empty if it has none
};

// The directories in which a snapshot differs from the listing that it shares.
struct Overlay {
    Listing changed;
    sys::Strings removed;
};

std::string hash_of(std::string_view bytes);

class Store {
public:
    // Waits until no other process uses it.
    explicit Store(const std::string& path);
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    // Removes a pack that no snapshot has come to use.
    ~Store();

    // For a reader that may take long. A snapshot may then be removed under it.
    void unlock() { lock_.close(); }

    // The newest first.
    [[nodiscard]] const std::vector<Record>& records() const { return records_; }
    [[nodiscard]] Listing listing_of(const Record& record) const;
    // Throws unless the bytes have the entry's hash.
    [[nodiscard]] std::string content_of(const Entry& entry) const;
    // Whether its packs hold so much, of all their versions of files, that a new snapshot should not add to
    // them.
    [[nodiscard]] bool is_full(const Record& record) const;

    // Threads may call this.
    Content add_content(std::string hash, std::string_view bytes);
    // EARLIER is the listing of the BASE record, which the new one shares as far as they are the same.
    void add_record(Record record, const Listing& listing, const Record& base, const Listing& earlier);
    // Removes the oldest snapshots, until the rest are within the limits of age, number and size.
    void prune();

private:
    [[nodiscard]] std::string text_of(const std::string& name) const;
    [[nodiscard]] Overlay overlay_of(const Record& record) const;
    [[nodiscard]] std::uint64_t size_of(const std::string& name) const;

    sys::Fd directory_, lock_;
    std::vector<Record> records_;
    std::mutex mutex_; // for the rest
    std::string pack_name_ = sys::random_token();
    sys::Fd pack_;
    std::uint64_t pack_size_ = 0;
};

} // namespace snapshot
