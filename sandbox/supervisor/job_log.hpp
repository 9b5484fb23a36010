// The copying of Slurm's messages about a batch job, such as that it ran out of time, into the job's real
// log.
//
// Slurm writes them where no sandbox can interfere: to a staging file in the state directory, or else to
// policy::log_terminal. The job entry opens the real log inside, and sends it to the supervisor.
#pragma once

#include "sys/fd.hpp"

namespace sandbox {

// The supervisor's part.
class JobLog {
public:
    explicit JobLog(std::string staging_file);
    // The staging file stays only if the entry has sent no log.
    ~JobLog();

    [[nodiscard]] int socket() const { return socket_.get(); }
    // What to wait for before calling update().
    [[nodiscard]] int watched() const;
    void update() noexcept;
    void add(std::string_view line) const noexcept;

private:
    void follow_staging_file();
    void follow_terminal(sys::Fd terminal);

    std::string path_;
    sys::Fd source_, changes_, socket_, log_, terminal_;
};

// Where no datagram socket can be made inside, this has the number of a descriptor that is connected to ours.
inline constexpr const char* log_socket_variable = "AGENT_SANDBOX_JOB_LOG";

// Whether Slurm has given this process policy::log_terminal as its stdout or stderr.
bool has_log_terminal();
// Replaces that by /dev/null, and returns it. Opening /dev/stderr would make another, which nobody reads.
sys::Fd take_log_terminal();

// For the job entry, inside. TERMINAL may be empty.
void send_job_log(int log, const sys::Fd& terminal);
// The same when the log cannot be opened. The staging file then gets the REASON.
void send_job_failure(const std::string& reason, const sys::Fd& terminal);

// Outside: leaves the reason why a job did not start, if the staging file can be written.
void record_failure(const std::string& staging_file, const std::string& reason) noexcept;

} // namespace sandbox
