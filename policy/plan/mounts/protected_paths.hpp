// The project's files that run code outside the sandbox later.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"

namespace policy {

struct ProtectedPath {
    std::string path; // it may be missing, or lead through links
    const Value* rule;
};

// Those of a worktree's repository and of submodules too.
std::vector<ProtectedPath> protected_paths(const Session& session, const host::Host& host);

} // namespace policy
