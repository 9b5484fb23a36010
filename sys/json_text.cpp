#include "sys/json_text.hpp"

#include "sys/json.hpp"
#include "sys/text.hpp"

#include <nlohmann/json.hpp>

namespace sys {
namespace {

// U+FDD0, which Unicode reserves for such use within a program. It takes the place of the \u.
constexpr std::string_view mark = "\xef\xb7\x90";

bool starts_with_surrogate(std::string_view text) {
    return text.size() >= 4 && includes("dD", text[0]) && includes("89abcdefABCDEF", text[1]) &&
           std::isxdigit(static_cast<unsigned char>(text[2])) != 0 &&
           std::isxdigit(static_cast<unsigned char>(text[3])) != 0;
}

} // namespace

std::optional<Json> parse_object(std::string_view text, bool with_comments) {
    std::string marked;
    marked.reserve(text.size());
    for (size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
        const bool is_half = text.substr(at).starts_with("\\u") && starts_with_surrogate(text.substr(at + 2));
        const bool is_pair = is_half && text.size() >= at + 12 && includes("89abAB", text[at + 3]) &&
                             text.substr(at + 6).starts_with("\\u") &&
                             starts_with_surrogate(text.substr(at + 8)) && !includes("89abAB", text[at + 9]);
        const size_t end = std::min(at + (is_pair ? 12 : 2), text.size());
        marked += text.substr(0, is_half && !is_pair ? at : end);
        if (is_half && !is_pair) marked += mark;
        text.remove_prefix(end);
    }
    Json json = Json::parse(marked.append(text), nullptr, false, with_comments);
    return json.is_object() && is_shallow(json) ? std::optional(std::move(json)) : std::nullopt;
}

std::string to_text(const Json& json, int indent) {
    const std::string marked = json.dump(indent, ' ', false, Json::error_handler_t::replace);
    std::string text;
    std::string_view rest = marked;
    for (size_t at = 0; (at = rest.find(mark)) != std::string_view::npos;) {
        text += rest.substr(0, at);
        rest.remove_prefix(at + mark.size());
        text += starts_with_surrogate(rest) ? "\\u" : mark;
    }
    return text.append(rest) + "\n";
}

bool is_utf8(const std::string& text) try {
    (void)Json(text).dump();
    return true;
} catch (const Json::type_error&) {
    return false;
}

} // namespace sys
