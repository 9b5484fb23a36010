// The walk that lists a project, level by level from the top. It reads no file.
#pragma once

#include "snapshot/listing.hpp"
#include "snapshot/workers.hpp"

namespace snapshot {

// For a new snapshot. It lists up to 200,000 entries. A directory that the PREVIOUS snapshot has is listed
// even if an agent has made it look like a cache since.
Listing walk(const Tree& tree, const std::shared_future<Listing>& previous, Deadline deadline);
// For a comparison: it lists the directories that the EARLIER listing has, and new ones.
Listing walk_again(const Tree& tree, const Listing& earlier);

} // namespace snapshot
