// The snapshotter's three commands. Each returns an exit status.
#pragma once

#include "snapshot/store.hpp"

namespace snapshot {

// Prints an empty line once the snapshot is whole, so that the launch need not wait for the rest.
int take(const Request& request, const Tree& tree, Store& store);
int print_changes(const Request& request, const Tree& tree, Store& store);
int undo(const Request& request, const Tree& tree, Store& store);

} // namespace snapshot
