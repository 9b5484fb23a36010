#pragma once

#include "sys/fd.hpp"

namespace sandbox {

// Slurm writes its messages about a batch job, such as that it ran out of time, to a staging file that no
// sandbox can touch. This copies them to the real log, which the job entry opens inside and sends here.
class JobLog {
public:
    explicit JobLog(std::string staging_file);
    JobLog(const JobLog&) = delete;
    JobLog& operator=(const JobLog&) = delete;
    // The staging file stays only if the entry has sent no log.
    ~JobLog();

    [[nodiscard]] int socket() const { return socket_.get(); }
    // What to wait for before calling update().
    [[nodiscard]] int watched() const { return socket_ ? socket_.get() : changes_.get(); }
    void update() noexcept;
    void add(std::string_view line) const noexcept;

private:
    std::string path_;
    sys::Fd staged_, changes_, socket_, log_;
};

// Where no datagram socket can be made inside, this has the number of a descriptor that is connected to ours.
inline constexpr const char* log_socket_variable = "AGENT_SANDBOX_JOB_LOG";

// For the job entry, inside.
void send_job_log(int log);

} // namespace sandbox
