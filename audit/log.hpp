// The logs of the chaperon and the gateway. They lie in the state directory, which no sandbox can see.
#pragma once

#include "audit/audit.hpp"

#include <cstdint>

namespace audit {

enum class Level : std::uint8_t { debug, info, warn, error };

// A session's steps on one host share a file for each day. Another is started when that has grown large, and
// old ones are removed then. If that fails, lines are lost and work goes on.
void open_log_when_needed(const policy::Session& session, const std::string& program);
// Starts the file now.
void start_log();

// Always one line of bounded length, whatever MESSAGE holds.
void log(Level level, std::string_view message);
// To the audit trail too.
void log(Event event, std::string_view subject, std::string_view message);

// For the recorder.
void write_to_log(const std::string& program, const std::string& line);

} // namespace audit
