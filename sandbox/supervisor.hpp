#pragma once

#include "policy/briefing.hpp"
#include "sandbox/job_log.hpp"
#include "sandbox/keeper.hpp"
#include "sandbox/tender.hpp"

namespace sandbox {

// The step that a sandbox on a compute node is for.
struct Step {
    std::string job;
    bool staged_log = false; // it is the script of a job that a chaperon submitted
    bool one_task = true;
};

// Stays outside a sandbox and serves it: starts the chaperon at first use and after a crash, and keeps the
// job's log complete.
class Supervisor {
public:
    // LAUNCH is the environment in which the user or Slurm started us.
    Supervisor(const policy::Session& session, const policy::Plan& plan, const sys::Environment& launch,
               const Step& step = {});

    Entrance build(Keeper& keeper);
    // Serves until one of FDS is readable, and returns its index.
    size_t serve_until(const std::vector<int>& fds);

private:
    void start_chaperon();
    void bury_chaperon();

    const policy::Plan& plan_;
    policy::Briefing briefing_;
    bool one_task_;
    sys::Fd listener_;
    sys::Fd lifeline_; // closes when either we or the chaperon end
    pid_t chaperon_ = 0;
    std::chrono::steady_clock::time_point started_;
    std::optional<JobLog> log_;
};

} // namespace sandbox
