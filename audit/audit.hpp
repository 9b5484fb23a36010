// The audit trail: JSON lines in the state directory, which no sandbox can see. This is a stored format:
//
//     {"v":1,"time":"2026-01-31T12:00:00.000Z","event":…,"session":…,"project":…,"host":…,"subject":…,"text":…}
//
// A file is named DAY_HOST_SESSION_EVENT.jsonl, so that no two hosts append to one, and each kind of event
// has a quota of its own. The starts and ends of a session's steps share DAY_HOST_SESSION_job.jsonl. Those of
// all sessions, which no agent can cause, share DAY_HOST_all_session.jsonl.
#pragma once

#include "policy/model/session.hpp"

namespace audit {

enum class Event : std::uint8_t {
    session_start,
    session_end,
    job_start,
    job_end,
    submission,
    slurm_change,
    slurm_query,
    credential_use,
    slurm_denial,
    budget_denial,
    network_denial,
    docker_denial,
    git_denial,
    request,
    grant,
    request_denial,
    entry,
    time_limit,
    job_failure,
};
// Denials, requests, grants and the failures of jobs are recorded at every log level.
bool is_denial(Event event);

inline std::string trail_directory(const std::string& state_directory) { return state_directory + "/audit"; }

// For this process and its children.
void begin_session(const policy::Session& session);
// SUBJECT is the job, command, host or variable that it is about. If it cannot be written, work goes on.
void record(Event event, std::string_view subject, std::string_view text) noexcept;

// For the recorder. Returns false if the file cannot be written, as when the quota is full.
bool write_to_trail(Event event, const std::string& time, const std::string& line);
// Does nothing unless audit_syslog is set.
void copy_to_syslog(Event event, const std::string& line);
// Sends a record that could not be written to syslog, unless that has it already.
void give_up_on(Event event, const std::string& line);

} // namespace audit
