// Finding a file as a stopped call's caller would.
#pragma once

#include "seccomp/notification.hpp"

namespace sandbox {

// Opens the absolute PATH with O_PATH and FLAGS. Neither a link nor ".." leads out of the caller's root.
sys::Fd find_inside(const seccomp::Notification& call, const std::string& path, int flags = 0);
// The same for the arguments of a call like fchownat.
sys::Fd find_at(const seccomp::Notification& call, int directory, std::string path, int at_flags);

} // namespace sandbox
