// The merge of the host's changes to a file with the sandbox's.
#pragma once

#include <optional>
#include <string>

namespace sandbox {

// ORIGINAL is what both began from. JSON is merged member by member, and the host wins where both have
// changed one. Other text is merged if the two have changed different lines; otherwise there is no result.
std::optional<std::string> merge_changes(const std::string& original, const std::string& host,
                                         const std::string& inside);

} // namespace sandbox
