// Building a sandbox's root from a layout, with mounts.
#pragma once

#include "policy/plan/plan.hpp"
#include "sandbox/backends/backend.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"

namespace sandbox {

// Builds the layout in this process's own mount namespace and makes it the root. Nothing else of the host
// stays mounted.
void enter_root(const policy::Layout& layout, const std::vector<Endpoint>& endpoints);

// Builds the layout at /root in this process's own mount namespace, to be cloned from there. The mounts at
// the paths of the CLONES are those detached trees.
void stage_tree(const policy::Layout& layout, std::map<std::string, sys::Fd> clones);

// The files of a text mount and of a copy, which is of what open_exact has FOUND at its source.
void write_text(const std::string& text, const std::string& target);
void write_copy(const sys::Fd& found, const policy::Mount& mount, const std::string& target);
// For a mount that could not be made: throws, unless it is optional and its source is missing or forbidden.
void rethrow_unless_optional(const policy::Mount& mount, const sys::Error& error);

} // namespace sandbox
