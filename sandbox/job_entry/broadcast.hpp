// The node's part of sbcast and srun --bcast. It runs inside, so the file lands in the job's own view of the
// node.
#pragma once

#include "policy/wire/job.hpp"

namespace sandbox {

// For sbcast, whose step has one task on each node, and the file on its stdin.
void receive_file(const policy::Broadcast& file, const sys::Environment& environment);

// For srun --bcast. Returns the path of the copy, which the node's tasks make only once.
std::string fetch_program(policy::Broadcast file, sys::Environment& environment);

} // namespace sandbox
