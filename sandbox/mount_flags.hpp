#pragma once

#include <map>
#include <string>

namespace sandbox {

// Adds flags (of MS_RDONLY, MS_NOSUID and MS_NODEV) to the mount at each path and to all mounts below it.
// It takes none away.
void add_mount_flags(const std::map<std::string, unsigned long>& trees);

} // namespace sandbox
