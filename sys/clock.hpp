// The current time, in the forms that records and logs use.
#pragma once

#include <chrono>
#include <string>

namespace sys {

// Since 1970, as stored formats hold a time.
inline unsigned long seconds_now() {
    return static_cast<unsigned long>(std::chrono::system_clock::now().time_since_epoch() /
                                      std::chrono::seconds(1));
}

// Since some moment that is the same for all processes of this host. It never goes back.
inline unsigned long steady_milliseconds() {
    return static_cast<unsigned long>(std::chrono::steady_clock::now().time_since_epoch() /
                                      std::chrono::milliseconds(1));
}

// As in 2026-01-31T12:00:00.000Z.
std::string utc_time();

} // namespace sys
