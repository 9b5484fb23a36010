#include "policy/config/toml_edit.hpp"

#include "policy/config/layer.hpp"
#include "policy/config/render.hpp"
#include "sys/error.hpp"

namespace policy {
namespace {

// A string, or one other character, with its place in the text.
struct Token {
    size_t start = 0;
    std::string_view text;

    [[nodiscard]] size_t end() const { return start + text.size(); }
};

// The tokens of each key with its value, up to the first section. White space and comments are left out.
std::vector<std::vector<Token>> assignments_in(std::string_view text) {
    std::vector<std::vector<Token>> assignments(1);
    int depth = 0;
    for (size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size();) {
        const char c = text[at];
        size_t length = c == '"' || c == '\'' ? toml_string_length(text.substr(at)) : 1;
        if (c == '#') length = std::min(text.find_first_of("\r\n", at), text.size()) - at;
        if (c == '[' && assignments.back().empty()) break;
        depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
        if ((c == '\n' || c == '\r') && depth == 0 && !assignments.back().empty()) assignments.emplace_back();
        if (!sys::includes("# \t\r\n", c)) assignments.back().push_back({at, text.substr(at, length)});
        at += length;
    }
    if (assignments.back().empty()) assignments.pop_back();
    return assignments;
}

std::string key_of(const std::vector<Token>& assignment) {
    std::string key;
    for (auto token = assignment.begin(); token != assignment.end() && token->text != "="; ++token)
        key += token->text;
    std::erase_if(key, [](char c) { return c == '"' || c == '\''; });
    return sys::lower(key);
}

bool has_entry(const Layer& layer, Key list, const std::string& entry) {
    return std::ranges::any_of(layer.assignments, [&](const Assignment& it) {
        return it.setting->name == list.name && std::ranges::count(it.values, entry, &Value::text) > 0;
    });
}

// In a list with a line for each entry, the new one gets a line too, after any comment on the last.
void append_to_list(std::string& text, const std::vector<Token>& assignment, const std::string& item,
                    const std::string& newline) {
    const Token& last = assignment.at(assignment.size() - 2);
    const bool lacks_comma = last.text != "[" && last.text != ",";
    const bool is_empty = last.text == "[";
    const size_t line_start = text.find_last_of("\r\n", assignment.back().start) + 1;
    if (line_start > last.end())
        text.insert(line_start, sys::cat("    ", item, ",", newline));
    else
        text.insert(last.end(), sys::cat(is_empty ? "" : " ", item));
    if (lacks_comma) text.insert(last.end(), ",");
}

} // namespace

std::string with_entry(const std::string& text, const std::string& file, Key list, const std::string& entry) {
    if (has_entry(parse_toml(text, file), list, entry)) return text;
    const std::string newline = sys::includes(text, "\r\n") ? "\r\n" : "\n";
    const auto assignments = assignments_in(text);
    const auto found = std::ranges::find(assignments, list.name, key_of);
    std::string result = text;
    if (found != assignments.end()) {
        append_to_list(result, *found, toml_string(entry), newline);
    } else if (const std::string line = sys::cat(list.name, " = [", toml_string(entry), "]");
               assignments.empty()) {
        result.insert(text.starts_with("\xef\xbb\xbf") ? 3 : 0, line + newline);
    } else {
        result.insert(std::min(text.find_first_of("\r\n", assignments.back().back().end()), text.size()),
                      newline + line);
    }
    if (!has_entry(parse_toml(result, file), list, entry))
        sys::fail("cannot add to ", list.name, " in ", file, "; edit it by hand");
    return result;
}

} // namespace policy
