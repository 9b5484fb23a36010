// The names and addresses of the nodes of the job that a sandbox runs in.
#pragma once

#include "sys/ip.hpp"

#include <mutex>
#include <set>

namespace sandbox {

class JobNodes {
public:
    explicit JobNodes(std::string_view list);

    // What their names resolve to, and all of this host's own. They are looked up at the first call.
    const std::set<sys::IpAddress>& addresses();

    const sys::Strings names;

private:
    std::once_flag looked_up_;
    std::set<sys::IpAddress> addresses_;
};

} // namespace sandbox
