// The Grafter adds mounts to a native sandbox that is running. That needs Linux 5.12.
#pragma once

#include "policy/plan/graft.hpp"
#include "sys/process.hpp"

namespace sandbox {

class Grafter {
public:
    // For a sandbox that has a user namespace, in which its owner may mount at any time.
    Grafter() = default;
    // Where the right to mount is a capability: starts a process that retains it, so that the caller can drop
    // it. The process ends when the descriptor is closed.
    static Grafter retaining_capability();

    [[nodiscard]] int descriptor() const { return retainer_.get(); }
    // NAMESPACES are those of the keeper. Call it while the process has one thread.
    void attach(const policy::Graft& graft, const std::vector<sys::Fd>& namespaces) const;

private:
    sys::Fd retainer_;
};

} // namespace sandbox
