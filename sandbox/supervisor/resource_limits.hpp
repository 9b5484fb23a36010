// The enforcement of memory_limit, cpu_limit and pids_limit, by a cgroup where the user can have one.
#pragma once

#include "policy/plan/plan.hpp"

namespace sandbox {

// Puts this process, and so all that it starts from now on, in a cgroup with the WANTED limits. A limit that
// no cgroup can have is added to those of each PROCESS, with a warning.
class ResourceLimits {
public:
    ResourceLimits(const std::string& session, const policy::Limits& wanted,
                   const policy::Limits& process = {});
    ResourceLimits(const ResourceLimits&) = delete;
    ResourceLimits& operator=(const ResourceLimits&) = delete;
    ~ResourceLimits();

    policy::Limits per_process;
    sys::Strings warnings;

private:
    void make_cgroup(const std::string& name, const std::string& controller);

    std::map<std::string, std::string> made_; // each with the one that we came from
};

} // namespace sandbox
