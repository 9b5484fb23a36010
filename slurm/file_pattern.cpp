#include "slurm/file_pattern.hpp"

#include "sys/text.hpp"

namespace slurm {

std::string expand_file_pattern(std::string_view pattern, const PatternValues& values) {
    constexpr unsigned long max_width = 10;
    std::string name;
    // A backslash anywhere turns all patterns off, and only a doubled one survives.
    if (sys::includes(pattern, '\\')) {
        for (size_t i = 0; i < pattern.size(); ++i) {
            if (pattern[i] == '\\') ++i;
            if (i < pattern.size()) name += pattern[i];
        }
        return name;
    }
    for (size_t percent = 0; (percent = pattern.find('%')) != std::string_view::npos;) {
        const size_t letter = pattern.find_first_not_of("0123456789", percent + 1);
        if (letter == std::string_view::npos) break;
        name += pattern.substr(0, percent);
        if (const auto found = values.find(pattern[letter]); found != values.end()) {
            const std::string& value = found->second;
            const size_t digits = std::min(value.find('.'), value.size());
            const size_t width = std::min(
                sys::to_number(pattern.substr(percent + 1, letter - percent - 1)).value_or(0), max_width);
            const bool padded =
                !sys::includes("NSux", found->first) && sys::to_number(value.substr(0, digits));
            name.append(padded && width > digits ? width - digits : 0, '0').append(value);
        } else {
            name += pattern[letter] == '%' ? "%" : pattern.substr(percent, letter - percent + 1);
        }
        pattern.remove_prefix(letter + 1);
    }
    return name.append(pattern);
}

bool pattern_uses(std::string_view pattern, std::string_view letters) {
    PatternValues values;
    for (const char letter : letters) values[letter] = "";
    return expand_file_pattern(pattern, values) != expand_file_pattern(pattern, {});
}

std::string letters_unknown_to(unsigned long release) {
    return std::string(release < 2411 ? "b" : "") + (release < 2511 ? "rS" : "");
}

std::string fill_file_pattern(std::string_view pattern, PatternValues values, std::string_view letters) {
    if (sys::includes(pattern, '\\')) return std::string(pattern);
    for (const char letter : letters) values[letter] = std::string("%") + letter;
    for (auto& [letter, value] : values) value = sys::replace_all(value, "%", "%%");
    sys::Strings parts = sys::split(pattern, "%%");
    for (auto& part : parts) part = expand_file_pattern(part, values);
    return sys::join(parts, "%%");
}

} // namespace slurm
