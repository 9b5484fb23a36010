// Who descends from whom, as /proc tells it.
#pragma once

#include <vector>

#include <sys/types.h>

namespace sys {

bool descends_from(pid_t process, pid_t ancestor);
std::vector<pid_t> descendants_of(pid_t ancestor);
// Quick enough to catch one that keeps forking and exiting. It may name further descendants too.
std::vector<pid_t> own_children();

} // namespace sys
