// Reading and writing the JSON files of agents. JavaScript allows a string to hold half of a surrogate pair,
// as when it cuts an emoji in two. Our library does not, so these two carry such halves through.
#pragma once

#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

namespace sys {

using Json = nlohmann::json;

// None unless it is a JSON object of modest depth.
std::optional<Json> parse_object(std::string_view text, bool with_comments = false);
// With a final newline. A negative INDENT puts it all on one line.
std::string to_text(const Json& json, int indent = -1);

bool is_utf8(const std::string& text);

} // namespace sys
