// The kernel's table of mounts.
#pragma once

#include "sys/text.hpp"

namespace sys {

struct MountPoint {
    std::string path;
    Strings options; // of the mount, not of its filesystem
    std::string type, id, parent_id;
    std::string device; // as MAJOR:MINOR
};

// Those in TABLE, which is in the form of /proc/PID/mountinfo.
std::vector<MountPoint> mount_points(std::string_view table);
std::vector<MountPoint> own_mount_points();
// The id of the mount that the descriptor is in. The process is dumpable for a moment, so call this only
// while it has a capability, which keeps the user's other processes from tracing it.
std::string mount_id_of(int fd);

} // namespace sys
