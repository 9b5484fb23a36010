// A process that gives a native sandbox what the automounter mounts in a granted directory after the launch.
//
// The host's mounts must not propagate into the sandbox, since they would arrive writable. A program inside
// still triggers the automounter, and the kernel asks again up to 40 times while it finds nothing mounted. In
// that time the relay mounts a restricted copy. If it comes too late, that one access fails with ELOOP.
//
// The relay also keeps each entry from expiring, which would detach the sandbox's mounts in it.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"
#include "sys/process.hpp"

namespace sandbox {

class AutomountRelay {
public:
    // The process starts at once and waits for its plan, so the caller can drop its right to mount.
    AutomountRelay();
    ~AutomountRelay();

    // Whether any plan on this host could need one.
    static bool may_be_needed();

    // NAMESPACES are those of the keeper. Returns when the relay is watching.
    void start(const policy::Plan& plan, const std::vector<sys::Fd>& namespaces) const;

private:
    sys::Child child_;
};

} // namespace sandbox
