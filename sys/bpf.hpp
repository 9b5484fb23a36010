// System calls on BPF maps and programs that are loaded already.
#pragma once

#include "sys/fd.hpp"

namespace sys {

// KEY and VALUE point to objects of the map's own sizes.
void put_in_map(int map, const void* key, const void* value);
// Each returns whether the key was there.
bool find_in_map(int map, const void* key, void* value);
bool erase_from_map(int map, const void* key);

struct CgroupProgram {
    Fd program;
    unsigned hook = 0;

    // It runs besides those of the cgroups above, and stays when its descriptor is closed.
    void attach(int cgroup) const;
    void detach(int cgroup) const noexcept;
};

} // namespace sys
