#include "chaperon/commands/script.hpp"

#include "chaperon/failure.hpp"

#include <utility>

namespace chaperon {
namespace {

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

[[noreturn]] void reject(const sys::Strings& lines) {
    std::string text;
    for (const auto& line : lines) text += sys::cat("sbatch: error: ", line, "\n");
    throw SlurmError(text);
}

// Takes the next word off TEXT. An empty one ends the line.
std::string take_word(std::string_view& text, const std::string& place, bool escapes_spaces) {
    const auto fatal = [&, line = text](const std::string& what) {
        throw SlurmError(sys::cat("sbatch: fatal: ", place, ": ", what, " in [", line, "]\n"));
    };
    while (!text.empty() && is_space(text[0])) text.remove_prefix(1);
    if (text.starts_with(':')) fatal("Unexpected `:`");
    std::string word;
    char quote = 0;
    for (bool escaped = false; !text.empty(); text.remove_prefix(1)) {
        const char c = text[0];
        const bool is_escaped_space = escapes_spaces && escaped && c == ' ';
        if (quote == 0 && is_space(c) && !is_escaped_space) break;
        const bool literal = std::exchange(escaped, !escaped && c == '\\');
        if (escaped) continue;
        if (!literal && quote == 0 && c == '#') break;
        if (!literal && (quote == 0 ? c == '"' || c == '\'' : c == quote))
            quote = quote == 0 ? c : '\0';
        else
            word += c;
    }
    if (quote != 0) fatal(sys::cat("Unmatched `", quote, "`"));
    return word;
}

void read_directive(std::string_view text, const std::string& place, bool escapes_spaces,
                    Directives& directives) {
    const sys::Strings plain = sys::words(sys::lower(text));
    if (!plain.empty() && (plain[0] == "hetjob" || plain[0] == "packjob")) {
        directives.components.emplace_back();
        take_word(text, place, escapes_spaces);
    }
    for (std::string word; !(word = take_word(text, place, escapes_spaces)).empty();)
        directives.components.back().push_back(word);
}

} // namespace

void check_script(const std::string& script) {
    if (script.empty()) reject({"Batch script is empty!"});
    if (std::ranges::all_of(script, is_space)) reject({"Batch script contains only whitespace!"});
    if (!script.starts_with("#!"))
        reject({"This does not look like a batch script.  The first",
                "line must start with #! followed by the path to an interpreter.",
                "For instance: #!/bin/sh"});
    if (sys::includes(script, '\0'))
        reject({"The Slurm controller does not allow scripts that", R"(contain a NULL character '\0'.)"});
    if (sys::includes(script, "\r\n"))
        reject({R"(Batch script contains DOS line breaks (\r\n))",
                R"(instead of expected UNIX line breaks (\n).)"});
}

Directives read_directives(const std::string& script, const std::string& file, bool escapes_spaces) {
    Directives directives;
    bool in_header = true;
    size_t number = 0;
    for (const auto& line : sys::lines(script)) {
        ++number;
        const std::string_view text = sys::trim(line);
        in_header = in_header && (text.empty() || text[0] == '#');
        if (!in_header) continue;
        if (line.starts_with("#BB_LUA") || line.starts_with("#DW ") || line.starts_with("#BB "))
            deny("\"", line,
                 "\" is not allowed: burst buffers copy files outside the sandbox; copy them in the job");
        if (line.starts_with("#SLURM"))
            directives.warnings = "sbatch: error: Change from #SLURM to #SBATCH in your script and verify "
                                  "the options are valid in sbatch\n";
        for (const std::string_view magic : {"#SBATCH", "#SLURM"})
            if (line.starts_with(magic))
                read_directive(std::string_view(line).substr(magic.size()), sys::cat(file, ": line ", number),
                               escapes_spaces, directives);
    }
    return directives;
}

// Unlike #SBATCH lines, these may follow commands.
std::optional<sys::Strings> read_foreign_lines(const std::string& script, std::string_view magic,
                                               const std::string& file, bool escapes_spaces) {
    constexpr size_t max_other_lines = 100;
    std::optional<sys::Strings> words;
    size_t others = 0;
    size_t number = 0;
    for (const auto& line : sys::lines(script)) {
        ++number;
        if (!line.starts_with('#') && ++others > max_other_lines) break;
        if (!line.starts_with(magic)) continue;
        if (!words) words.emplace();
        std::string_view text = std::string_view(line).substr(magic.size());
        for (std::string word;
             !(word = take_word(text, sys::cat(file, ": line ", number), escapes_spaces)).empty();)
            words->push_back(word);
    }
    return words;
}

std::string script_for_wrap(const std::string& command) {
    return sys::cat("#!/bin/sh\n# This script was created by sbatch --wrap.\n\n", command, "\n");
}

} // namespace chaperon
