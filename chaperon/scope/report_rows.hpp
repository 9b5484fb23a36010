// The filter for a report that lists all jobs, where the scope cannot be given to the client as a list of
// ids.
#pragma once

#include "chaperon/scope/scope.hpp"

namespace chaperon {

// Drops the rows whose job is out of scope. Each row must start with its job's id, as in the clients' own
// formats, or with MARK, the id and MARK again, which are removed. One character may come before the first
// MARK, since
// --Format can only put text after a field.
std::string rows_in_scope(const std::string& text, const Scope& scope, const std::string& mark);

} // namespace chaperon
