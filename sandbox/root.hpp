#pragma once

#include "policy/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

// A socket to bind inside, for a process outside to serve.
struct Endpoint {
    std::string path;
    int socket;
};

// Builds the layout in this process's own mount namespace and makes it the root. Nothing else of the host
// stays mounted.
void enter_root(const policy::Layout& layout, const std::vector<Endpoint>& endpoints);

} // namespace sandbox
