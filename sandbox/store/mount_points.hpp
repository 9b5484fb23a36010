// The mount points and links in a sandbox's private directories on the host. An earlier sandbox may have left
// anything at their places.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

// Opens the directory at PATH below a private directory's ROOT. What is in its way is moved aside.
sys::Fd clear_way(const sys::Fd& root, const std::string& path);

// The deepest private directory on the host that holds each mount gets a place for it.
void make_mount_points(const policy::Layout& layout);

} // namespace sandbox
