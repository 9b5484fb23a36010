// The snapshotter's three commands. Each returns an exit status.
#pragma once

#include "snapshot/store.hpp"

namespace snapshot {

int take(const Request& request, const Tree& tree, Store& store);
int print_changes(const Request& request, const Tree& tree, const Store& store);
int undo(const Request& request, const Tree& tree, Store& store);

} // namespace snapshot
