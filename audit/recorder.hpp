// The process that writes a sandbox's logs and audit trail. Those lie in the home directory, whose server can
// be down. Whatever serves the sandbox only sends to the recorder, which keeps what it cannot write yet, and
// stays until it has written all. Audit records for which there is still no room at its end go to syslog.
#pragma once

#include "audit/audit.hpp"

namespace audit {

struct Record {
    enum class Kind : std::uint8_t { audit, log, flush };
    Kind kind = Kind::log;
    std::string line = {};
    std::string program = {}; // of a log
    Event event = Event::session_start;
    std::string time = {};
};

// For this process, which must have one thread, and for its children. If this process supervises a step of a
// JOB, and ends without flush_records, the recorder notes that job's failure.
void start_recorder(const policy::Session& session, const std::string& job = {});
// What a service gets from its supervisor, and how it takes that on.
int recorder_socket();
void use_recorder(int socket);

// Without a recorder, this process writes it.
void keep_record(const Record& record);

// For the process that has started the recorder. Whether all so far has been written within a moment.
bool flush_records();

} // namespace audit
