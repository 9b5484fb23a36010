// The reading of listed files: to compare them with a snapshot's, or to store them.
#pragma once

#include "snapshot/store.hpp"
#include "snapshot/workers.hpp"

namespace snapshot {

inline constexpr std::uint64_t max_file_size = std::uint64_t{64} << 20,
                               max_snapshot_size = std::uint64_t{512} << 20;

// Gives each entry its ACLs, and the EARLIER listing's content if it has the same. An entry whose stamp is
// unchanged is not opened.
void match_contents(const Tree& tree, Listing& listing, const Listing& earlier, Deadline deadline);

// Stores the files that IS_WANTED, as far as the limits allow: git's refs, then small files from the newest,
// then larger ones, then git's objects. Throws only if the store cannot be written.
void store_contents(const Tree& tree, Listing& listing, const Listing& earlier, Store& store,
                    Deadline deadline, const std::function<bool(const std::string&)>& is_wanted);

// Throws if it is no regular file now, or larger than the limit.
std::string read_content(const Tree& tree, const std::string& path);

} // namespace snapshot
