// The chaperon's log, in the state directory, which no sandbox can see.
#pragma once

#include "policy/session.hpp"

#include <cstdint>

namespace chaperon {

enum class Level : std::uint8_t { debug, info, warn, error };

// Starts a file if there is none or it has grown large, and removes old ones. Slurm stays usable if that
// fails.
void tend_log(const policy::Session& session) noexcept;

// Always one line of bounded length, whatever MESSAGE holds.
void log(Level level, std::string_view message);

// WORDS as a shell would take them.
std::string quoted(const sys::Strings& words);

} // namespace chaperon
