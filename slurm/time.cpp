#include "slurm/time.hpp"

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <array>

namespace slurm {

std::optional<unsigned long> parse_time(std::string_view text) {
    if (sys::is_one_of(sys::lower(text), "-1 infinite unlimited")) return 0;
    constexpr std::array<unsigned long, 4> units = {86'400, 3600, 60, 1};
    const size_t dash = text.find('-');
    const bool has_days = dash != std::string_view::npos;
    sys::Strings parts = sys::split(text.substr(has_days ? dash + 1 : 0), ':');
    if (parts.empty() || parts.size() > 3) return std::nullopt;
    size_t unit = parts.size() == 3 ? 1 : 2;
    if (has_days) {
        parts.emplace(parts.begin(), text.substr(0, dash));
        unit = 0;
    }
    unsigned long seconds = 0;
    for (const auto& part : parts) {
        const auto number = sys::to_number(part);
        if (!number || *number > INT32_MAX) return std::nullopt;
        seconds += *number * units.at(unit++);
    }
    return seconds > INT32_MAX ? std::nullopt : std::optional(seconds); // Slurm's sum would wrap
}

std::string format_time(unsigned long seconds) {
    const auto two = [](unsigned long number) { return sys::cat(number < 10 ? "0" : "", number); };
    return sys::cat(seconds < 86'400 ? "" : sys::cat(seconds / 86'400, "-"), two(seconds / 3600 % 24), ":",
                    two(seconds / 60 % 60), ":", two(seconds % 60));
}

} // namespace slurm
