#include "chaperon/commands/multi_prog.hpp"

#include "sys/error.hpp"

namespace chaperon {

// Continued lines are joined first. However Slurm then reads a line, it is one that starts with the prefix.
std::string prefix_programs(const std::string& configuration, const sys::Strings& prefix) {
    std::string escaped;
    for (const auto& word : prefix) {
        escaped += ' ';
        for (const char c : word)
            escaped += sys::is_name_character(c) || c == '/' ? sys::cat(c) : sys::cat("\\", c);
    }
    std::string result;
    for (const auto& line : sys::lines(sys::replace_all(configuration, "\\\n", ""))) {
        const std::string_view text = sys::trim(line);
        if (text.empty() || text[0] == '#') continue;
        const size_t end = text.find_first_not_of("0123456789,-*");
        if (end == 0 || end == std::string_view::npos || (text[end] != ' ' && text[end] != '\t') ||
            text.ends_with('\\') || sys::includes(text, '\0'))
            sys::fail("--multi-prog: \"", text, "\" is not a list of ranks and a command");
        result += sys::cat(text.substr(0, end), escaped, text.substr(end), "\n");
    }
    return result;
}

} // namespace chaperon
