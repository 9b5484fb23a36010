// The filter for the output of `scontrol show job` and `scontrol show step`.
#pragma once

#include "chaperon/scope/unmask.hpp"

namespace chaperon {

// Drops the jobs and steps that are out of scope from `scontrol show`, and unmasks the others. TEXT must be
// in the form with many lines, where each masked field has one to itself. ONE_LINE asks for the form of
// --oneliner.
std::string unmask_records(const std::string& text, const Scope& scope, const FileStyle& style,
                           bool one_line);

} // namespace chaperon
