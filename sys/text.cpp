#include "sys/text.hpp"

#include "sys/error.hpp"

#include <charconv>

#include <fnmatch.h>
#include <unistd.h>

namespace sys {
namespace {
bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
} // namespace

Strings split(std::string_view text, std::string_view separator) {
    Strings parts;
    if (text.empty()) return parts;
    for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
         text.remove_prefix(end + separator.size()))
        parts.emplace_back(text.substr(0, end));
    parts.emplace_back(text);
    return parts;
}

Strings words(std::string_view text) {
    Strings parts;
    while (!(text = trim(text)).empty()) {
        parts.emplace_back(text.begin(), std::ranges::find_if(text, is_blank));
        text.remove_prefix(parts.back().size());
    }
    return parts;
}

Strings lines(std::string_view text) {
    Strings parts = split(text, '\n');
    if (text.ends_with('\n')) parts.pop_back();
    return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
    std::string text;
    for (const auto& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
    return text;
}

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

std::string upper(std::string_view text) {
    std::string result(text);
    for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    return result;
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char& c : result)
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;
         text.remove_prefix(at + from.size()))
        result.append(text.substr(0, at)).append(to);
    return result.append(text);
}

bool is_one_of(std::string_view word, std::string_view list) {
    if (word.empty() || std::ranges::any_of(word, is_blank)) return false;
    for (size_t at = 0; (at = list.find(word, at)) != std::string_view::npos; ++at)
        if (const size_t end = at + word.size();
            (at == 0 || is_blank(list[at - 1])) && (end == list.size() || is_blank(list[end])))
            return true;
    return false;
}

bool is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool is_made_of(std::string_view text, std::string_view marks) {
    return std::ranges::all_of(text, [&](char c) { return is_name_character(c) || contains(marks, c); });
}

std::string_view leading_digits(std::string_view text) {
    return text.substr(0, text.find_first_not_of("0123456789"));
}

// A snapshot has hundreds of thousands of numbers, and from_chars takes several times as long.
std::optional<unsigned long> to_number(std::string_view text) {
    unsigned long number = 0;
    for (const char c : text)
        if (c < '0' || c > '9' || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, c - '0', &number))
            return std::nullopt;
    return text.empty() ? std::nullopt : std::optional(number);
}

std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : bytes) text += {digits[byte >> 4], digits[byte & 0xf]};
    return text;
}

std::string random_token() {
    std::string bytes(8, '\0');
    check(getentropy(bytes.data(), bytes.size()), "cannot get random bytes");
    return to_hex(bytes);
}

std::string percent_decoded(std::string_view text) {
    std::string result;
    for (size_t i = 0; i < text.size(); ++i) {
        auto byte = static_cast<unsigned char>(text[i]);
        if (byte == '%' && i + 2 < text.size()) {
            std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16);
            i += 2;
        }
        result += static_cast<char>(byte);
    }
    return result;
}

std::string padded(std::string text, size_t width) {
    text.resize(std::max(text.size() + 1, width), ' ');
    return text;
}

std::string some_of(Strings names) {
    constexpr size_t most_named = 5;
    const std::string more =
        names.size() > most_named ? cat(" and ", names.size() - most_named, " more") : "";
    names.resize(std::min(names.size(), most_named));
    return join(names, ", ") + more;
}

std::string counted(size_t count, std::string_view noun) {
    return cat(count, " ", noun, count == 1 ? "" : "s");
}

std::string percent_encoded(std::string_view text) {
    std::string result;
    for (const char& c : text) result += is_made_of({&c, 1}, "-.~") ? cat(c) : "%" + upper(to_hex({&c, 1}));
    return result;
}

std::string to_padded_base64(std::string_view bytes) {
    return to_base64(bytes).append((3 - bytes.size() % 3) % 3, '=');
}

std::string to_base64(std::string_view bytes) {
    std::string text;
    unsigned bits = 0;
    int count = 0;
    for (const unsigned char byte : bytes) {
        bits = bits << 8 | byte;
        for (count += 8; count >= 6; count -= 6) text += base64_digits[bits >> (count - 6) & 0x3f];
    }
    if (count > 0) text += base64_digits[bits << (6 - count) & 0x3f];
    return text;
}

std::string from_base64(std::string_view text) {
    std::string bytes;
    size_t bits = 0;
    int count = 0;
    for (const char digit : text) {
        const size_t value = base64_digits.find(digit);
        if (value == std::string_view::npos) fail("malformed base64");
        bits = bits << 6 | value;
        for (count += 6; count >= 8; count -= 8) bytes += static_cast<char>(bits >> (count - 8));
    }
    return bytes;
}

bool glob_matches(const std::string& pattern, const std::string& text, bool ignore_case) {
    return fnmatch(pattern.c_str(), text.c_str(), ignore_case ? FNM_CASEFOLD : 0) == 0;
}

std::string shell_quote(std::string_view word) { return cat("'", replace_all(word, "'", R"('\'')"), "'"); }

std::string shell_words(const Strings& words) {
    Strings parts;
    for (const auto& word : words) parts.push_back(shell_quote(word));
    return join(parts, " ");
}

} // namespace sys
