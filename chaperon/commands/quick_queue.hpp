#pragma once

#include "chaperon/commands/query.hpp"

namespace chaperon {

// The usual squeue in one real call, whose rows each start with what shows their scope. Returns the wait
// status, or none, having printed nothing, if the request needs the scope first.
std::optional<int> show_queue_quickly(const Query& query, const std::optional<std::string>& jobs);

} // namespace chaperon
