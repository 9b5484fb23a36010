// Slurm's lists of nodes, such as gpu[01-04,07],big1.
#pragma once

#include "sys/environment.hpp"

namespace slurm {

// Throws if it is malformed, or longer than any cluster.
sys::Strings expand_node_list(std::string_view list);

} // namespace slurm
