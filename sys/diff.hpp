// The differences between two texts, as diff(1) finds them.
#pragma once

#include <optional>
#include <string>

namespace sys {

// In the unified format, for the file NAME, which is missing on a side that has no text. Control characters
// other than tabs are escaped. Binary files are only said to differ, unless it IS_TEXT.
std::string unified_diff(const std::string& name, const std::optional<std::string>& before,
                         const std::optional<std::string>& after, bool is_text = false);

} // namespace sys
