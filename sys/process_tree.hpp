// The ancestors and descendants of processes, from /proc.
#pragma once

#include <vector>

#include <sys/types.h>

namespace sys {

// 0 if it has gone.
pid_t parent_of(pid_t process);
bool descends_from(pid_t process, pid_t ancestor);
std::vector<pid_t> descendants_of(pid_t ancestor);
// This is quick enough to catch a process that keeps forking and exiting. It may list grandchildren too.
std::vector<pid_t> own_children();

} // namespace sys
