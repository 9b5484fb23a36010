// The rewriting of the file for srun --multi-prog.
#pragma once

#include "sys/text.hpp"

namespace chaperon {

// Rewrites the file of srun --multi-prog so that every rank starts with the words in PREFIX.
std::string prefix_programs(const std::string& configuration, const sys::Strings& prefix);

} // namespace chaperon
