// The ancestors and descendants of processes, from /proc.
#pragma once

#include <vector>

#include <sys/types.h>

namespace sys {

bool descends_from(pid_t process, pid_t ancestor);
std::vector<pid_t> descendants_of(pid_t ancestor);
// This is quick enough to catch a process that keeps forking and exiting. It may list grandchildren too.
std::vector<pid_t> own_children();

} // namespace sys
