// The comparison of a snapshot's listing with the project as it is now.
#pragma once

#include "snapshot/store.hpp"

namespace snapshot {

struct Difference {
    std::string path;
    const Entry* before = nullptr; // null if it was added
    const Entry* now = nullptr;    // null if it was deleted
    bool has_same_content = false; // only its mode, group or ACL differs
    bool is_restorable = true;
};

// Parents first. What either listing does not know of is left out.
std::vector<Difference> compare(const Listing& before, const Listing& now);

// The files that a listing has no content of, and its directories that are incomplete.
sys::Strings left_out_of(const Listing& listing);

} // namespace snapshot
