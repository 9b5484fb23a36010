// What `agent-sandbox changes` prints. Names and contents are the agent's, so control characters are escaped.
#pragma once

#include "snapshot/differences.hpp"

namespace snapshot {

// Leaves out git's objects and the like, and directories that are plain from their files.
std::vector<Difference> worth_showing(const std::vector<Difference>& differences);

std::string as_list(const std::vector<Difference>& differences);
std::string as_patch(const Tree& tree, const Store& store, const Difference& difference);
std::string as_json(const Tree& tree, const Store& store, const Record& record,
                    const std::vector<Difference>& differences, bool with_patches);

// As in "session 0123 (claude, 2026-01-31 12:00)".
std::string describe(const Record& record);
// As in "a, b, c and 4 more".
std::string some_of(const sys::Strings& paths);

} // namespace snapshot
