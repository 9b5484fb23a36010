// The broker's extra checks for backends under which the sandbox sees the host's files, and perhaps its
// processes.
#pragma once

#include "policy/plan/plan.hpp"
#include "seccomp/notification.hpp"

#include <atomic>

namespace sandbox {

class HostGuard {
public:
    explicit HostGuard(const policy::Plan& plan)
        : backend_(plan.backend), layout_(plan.layout), root_(plan.root) {}

    // All that is in the sandbox descends from it.
    std::atomic<pid_t> keeper = 0;

    [[nodiscard]] bool may_connect(const sys::Fd& found) const {
        return access_to(found) == policy::PathRule::Access::write;
    }
    [[nodiscard]] bool sees_processes() const { return backend_ == policy::BackendKind::landlock; }
    // Answers a call that Landlock does not judge, or not on this kernel. False if it is none of those.
    [[nodiscard]] bool handle(const seccomp::Notification& call) const;

private:
    [[nodiscard]] policy::PathRule::Access access_to(const sys::Fd& found) const;
    [[nodiscard]] sys::Fd writable(const seccomp::Notification& call, int directory, std::string path,
                                   int flags) const;
    void signal(const seccomp::Notification& call, pid_t target) const;

    policy::BackendKind backend_;
    policy::Layout layout_;
    std::string root_;
};

} // namespace sandbox
