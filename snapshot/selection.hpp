// Which of a project's differences an undo takes back.
#pragma once

#include "snapshot/differences.hpp"

namespace snapshot {

struct Selection {
    std::vector<Difference> differences;
    sys::Strings notes; // on what is left as it is
};

// Whether the path is one of those named, or lies below one. With none named, all are.
bool is_named(const sys::Strings& paths, const std::string& path);

// Leaves out what belongs to the repository's other checkouts, and what may be the last copy of a file.
Selection select(const Tree& tree, const Store& store, const Listing& before, const Listing& now,
                 const sys::Strings& paths);

} // namespace snapshot
