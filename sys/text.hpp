// Splitting, joining, matching and encoding text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sys {

using Strings = std::vector<std::string>;

// Keeps empty fields. Empty text has no fields.
Strings split(std::string_view text, std::string_view separator);
inline Strings split(std::string_view text, char separator) { return split(text, {&separator, 1}); }
// Splits at white space, with no empty fields.
Strings words(std::string_view text);
// Splits at newlines; a final newline ends the last line.
Strings lines(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// With at least one space after it.
std::string padded(std::string text, size_t width);
// The first few, and how many more there are.
std::string some_of(Strings names);
// As in "1 job" and "2 jobs".
std::string counted(size_t count, std::string_view noun);

inline bool includes(std::string_view text, const auto& part) {
    return text.find(part) != std::string_view::npos;
}
// Whether WORD is in a LIST of words that spaces separate.
bool is_one_of(std::string_view word, std::string_view list);
// The text before and after the first MARK. Without one, each is the whole text.
inline std::string before(std::string_view text, char mark) {
    return std::string(text.substr(0, text.find(mark)));
}
inline std::string after(std::string_view text, char mark) {
    return std::string(text.substr(text.find(mark) + 1));
}

// A letter or digit of ASCII, or an underscore.
bool is_name_character(char c);
// Whether TEXT has only those, and the MARKS.
bool is_made_of(std::string_view text, std::string_view marks = {});
// The digits that TEXT starts with.
std::string_view leading_digits(std::string_view text);
// Decimal digits only.
std::optional<unsigned long> to_number(std::string_view text);
std::string to_hex(std::string_view bytes);
// Sixteen hexadecimal digits that nobody can guess.
std::string random_token();
std::string percent_decoded(std::string_view text);
std::string percent_encoded(std::string_view text);
std::string to_base64(std::string_view bytes);
std::string to_padded_base64(std::string_view bytes);
std::string from_base64(std::string_view text);

// Shell patterns, in which `*` also matches `/`.
bool glob_matches(const std::string& pattern, const std::string& text, bool ignore_case = false);
std::string shell_quote(std::string_view word);
std::string shell_words(const Strings& words);

template <class Range, class Item>
bool contains(const Range& range, const Item& item) {
    return std::find(std::begin(range), std::end(range), item) != std::end(range);
}

template <class Item>
void append(std::vector<Item>& target, const std::vector<Item>& more) {
    target.insert(target.end(), more.begin(), more.end());
}

inline Strings concat(Strings first, const Strings& second) {
    append(first, second);
    return first;
}

} // namespace sys
