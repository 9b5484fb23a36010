// Slurm's lists of nodes, such as gpu[01-04,07],big1.
#pragma once

#include "sys/environment.hpp"

namespace policy {

// The agent can give a step its SLURM_JOB_NODELIST, so the chaperon states the true list in this.
inline constexpr const char* nodes_variable = "AGENT_SANDBOX_JOB_NODES";

// The job's nodes, from those variables of a step that no agent can set.
std::string node_list_of(const sys::Environment& environment, bool batch);

// Throws if it is malformed, or longer than any cluster.
sys::Strings expand_node_list(std::string_view list);

} // namespace policy
