// Lengths of time, as Slurm's options spell them.
#pragma once

#include <optional>
#include <string>

namespace slurm {

// In seconds, from M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. No limit is 0. None if it is malformed.
std::optional<unsigned long> parse_time(std::string_view text);
std::string format_time(unsigned long seconds);

} // namespace slurm
