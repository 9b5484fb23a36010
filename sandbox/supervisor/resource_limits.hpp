// memory_limit, cpu_limit and pids_limit.
#pragma once

#include "policy/plan/plan.hpp"

namespace sandbox {

// Puts this process, and so all that it starts from now on, in a cgroup with the plan's limits. For those
// that no cgroup can have, it puts the nearest thing in the plan, and a warning.
class ResourceLimits {
public:
    ResourceLimits(const std::string& session, policy::Plan& plan);
    ResourceLimits(const ResourceLimits&) = delete;
    ResourceLimits& operator=(const ResourceLimits&) = delete;
    ~ResourceLimits();

private:
    void make_cgroup(const std::string& name, const std::string& controller);

    std::map<std::string, std::string> made_; // each with the one that we came from
};

} // namespace sandbox
