// The fast path for the usual squeue: one real call, whose rows each start with the fields that show their
// scope.
#pragma once

#include "chaperon/commands/query.hpp"

namespace chaperon {

// Returns the wait status. Returns none, having printed nothing, if the scope must be looked up first.
std::optional<int> show_queue_quickly(const Query& query, const std::optional<std::string>& jobs);

} // namespace chaperon
