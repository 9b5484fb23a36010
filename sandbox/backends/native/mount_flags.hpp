// Making trees of mounts read-only, nosuid or nodev, also on kernels without mount_setattr.
#pragma once

#include <map>
#include <string>

namespace sandbox {

// MS_NOSYMFOLLOW, which older C libraries lack. Kernels before 5.10 ignore it.
inline constexpr unsigned long no_symlink_follow = 256;

// Adds flags (that, MS_RDONLY, MS_NOSUID and MS_NODEV) to the mount at each path and to all mounts below it.
// It takes none away. A path may be that of a descriptor.
void add_mount_flags(const std::map<std::string, unsigned long>& trees);

} // namespace sandbox
