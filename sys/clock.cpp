#include "sys/clock.hpp"

#include "sys/error.hpp"

#include <array>
#include <ctime>

namespace sys {

std::string utc_time() {
    timespec now{};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    std::tm parts{};
    std::array<char, 32> text{};
    const size_t size = strftime(text.data(), text.size(), "%FT%T.", gmtime_r(&now.tv_sec, &parts));
    return cat(std::string_view(text.data(), size), std::to_string(1000 + now.tv_nsec / 1'000'000).substr(1),
               "Z");
}

} // namespace sys
