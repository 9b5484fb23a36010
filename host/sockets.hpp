// The unix sockets that programs on this host have open.
#pragma once

#include "host/host.hpp"
#include "sys/path.hpp"

namespace host {

// A row of the kernel's table ends with the path that the socket was bound to.
inline sys::Strings bound_sockets(const Host& host) {
    sys::Strings paths;
    for (const auto& row : sys::lines(host.read("/proc/net/unix", SIZE_MAX).value_or("")))
        if (const size_t start = row.find(" /"); start != std::string::npos)
            paths.push_back(sys::tidy(row.substr(start + 1)));
    return paths;
}

} // namespace host
