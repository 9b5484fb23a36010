#pragma once

#include "policy/briefing.hpp"

#include <mutex>
#include <set>

namespace sandbox {

// The nodes of the job that a sandbox runs in. The agent can set a step's SLURM_JOB_NODELIST, so the
// controller is asked, once, when the answer is first needed. While it does not answer, there are none.
class JobNodes {
public:
    explicit JobNodes(const policy::Briefing& briefing)
        : job_(briefing.job), programs_(briefing.session.slurm_programs),
          variables_(briefing.site_variables) {}

    sys::Strings names();
    bool has(const sys::IpAddress& address);

private:
    void learn();
    [[nodiscard]] sys::Strings ask(const sys::Strings& command) const;

    std::string job_, programs_;
    sys::Environment variables_;
    std::mutex mutex_;
    std::chrono::steady_clock::time_point next_try_;
    sys::Strings names_;
    std::set<sys::IpAddress> addresses_;
};

} // namespace sandbox
