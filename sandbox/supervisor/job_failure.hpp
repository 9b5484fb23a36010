// The report on a batch job that has failed before its log was open. Trusted code cannot open that log, whose
// path is the agent's choice.
#pragma once

#include "policy/model/session.hpp"

#include <chrono>

namespace sandbox {

// The controller changes no job before accounting has its record, which can take some seconds.
inline constexpr std::chrono::seconds time_to_report{20};

// Adds the REASON to the job's comment and to the audit trail, and leaves it in the session's jobs_directory.
// Each is tried whatever becomes of the others. A session without an id gets the one in the job's tag.
void report_job_failure(policy::Session session, const sys::Environment& environment, const std::string& job,
                        const std::string& reason) noexcept;

} // namespace sandbox
