// The copying of Slurm's messages about a batch job, such as that it ran out of time, into the job's real
// log.
//
// Slurm writes them to policy::log_terminal, where no sandbox can interfere. A queued job of version 0.1 has
// a staging file in its place. The job entry opens the real log inside, and sends it to the supervisor.
#pragma once

#include "sys/fd.hpp"

namespace sandbox {

// The supervisor's part.
class JobLog {
public:
    // ON_FAILURE gets the reason if the entry opens no log.
    JobLog(std::string staging_file, std::function<void(const std::string&)> on_failure);
    ~JobLog();

    // Once the sandbox has ended.
    void finish();

    [[nodiscard]] int socket() const { return socket_.get(); }
    // What to wait for before calling update().
    [[nodiscard]] int watched() const;
    void update() noexcept;
    void add(std::string_view line) const noexcept;

private:
    void receive();
    void follow_staging_file();
    void follow_terminal(sys::Fd terminal);

    std::string path_;
    std::function<void(const std::string&)> on_failure_;
    sys::Fd source_, changes_, socket_, log_, terminal_;
};

// Where no datagram socket can be made inside, this has the number of a descriptor that is connected to ours.
inline constexpr const char* log_socket_variable = "AGENT_SANDBOX_JOB_LOG";

// The stdout and stderr that Slurm has given the job entry. It opens policy::log_terminal once for each,
// which makes two terminals.
struct SlurmStreams {
    sys::Fd output, errors;
};
// Replaces each that is such a terminal by /dev/null. Opening /dev/stderr would make another, which nobody
// reads.
SlurmStreams take_slurm_streams();

// A job that is cancelled as it starts still gets a log, with Slurm's message. So from this call on, SIGTERM
// waits for send_job_log, also across an exec.
void defer_cancellation();

// For the job entry, inside, once its own stdout and stderr are the job's. It also writes out what Slurm's
// stdout has got so far, as from the site's TaskProlog.
void send_job_log(const SlurmStreams& streams);
// The same when the log cannot be opened. It waits for the report, since the comment of a job that has ended
// cannot be changed.
void send_job_failure(const std::string& reason) noexcept;

} // namespace sandbox
