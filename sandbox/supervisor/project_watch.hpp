// The check at exit for protected paths that have appeared or changed. Mounts cannot prevent all of that: a
// missing file cannot be made read-only, and one that is replaced from outside loses its mount.
#pragma once

#include "policy/plan/plan.hpp"

#include <ctime>

namespace sandbox {

class ProjectWatch {
public:
    ProjectWatch(const policy::Session& session, const policy::Plan& plan);

    // One for each protected path that has appeared or changed, and each of an agent's directories with a new
    // link.
    [[nodiscard]] sys::Strings warnings() const;

private:
    const policy::Session& session_;
    const policy::Plan& plan_;
    std::map<std::string, std::string> stamps_;
    timespec start_{};
};

} // namespace sandbox
