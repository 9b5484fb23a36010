// The putting back of a snapshot's files. Each is replaced in one step, so after a kill the rest still differ
// and the work can be done again. Nothing is removed of which the store has no copy.
#pragma once

#include "snapshot/differences.hpp"

namespace snapshot {

struct Restoration {
    size_t restored = 0;
    sys::Strings kept;     // notes on files that stay, in their place or beside it
    sys::Strings failures; // each names a path and a cause
};

// What the differences replace must have been stored first, as far as it can be.
Restoration restore(const Tree& tree, const Store& store, const std::vector<Difference>& differences);

} // namespace snapshot
