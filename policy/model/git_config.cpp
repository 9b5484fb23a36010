#include "policy/model/git_config.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

#include <utility>

namespace policy {
namespace {

std::string plain_value(std::string_view text) {
    std::string value;
    bool is_quoted = false;
    for (const char c : sys::trim(text)) {
        if (!is_quoted && (c == '#' || c == ';')) break;
        if (c == '"')
            is_quoted = !is_quoted;
        else
            value += c;
    }
    return std::string(sys::trim(value));
}

bool has_no_escapes(std::string_view text) {
    return std::ranges::none_of(
        text, [](char c) { return c == '\\' || (c != '\t' && static_cast<unsigned char>(c) < ' '); });
}

sys::Strings joined_lines(const std::string& text) {
    sys::Strings lines;
    for (const auto& line : sys::lines(text))
        if (!lines.empty() && sys::trim(lines.back()).ends_with('\\'))
            lines.back() += "\n" + line;
        else
            lines.push_back(line);
    return lines;
}

struct Section {
    std::string header, name;
    bool is_plain = false;
};

// LINE starts with a bracket, and is left with what follows the header.
Section take_section(std::string& line) {
    const size_t quote = line.find('"');
    const bool has_subsection = quote < line.find(']');
    const size_t end = has_subsection ? line.find("\"]", quote + 1) : line.find(']');
    if (end == std::string::npos) return {std::exchange(line, ""), "?", false};
    const std::string name(sys::trim(line.substr(1, (has_subsection ? quote : end) - 1)));
    const std::string subsection = has_subsection ? line.substr(quote + 1, end - quote - 1) : "";
    const std::string header = line.substr(0, end + (has_subsection ? 2 : 1));
    line = sys::trim(line.substr(header.size()));
    const std::string usual =
        has_subsection ? sys::cat("[", name, " \"", subsection, "\"]") : sys::cat("[", name, "]");
    return {header, sys::lower(name) + (has_subsection ? "." + subsection : ""),
            header == usual && sys::is_made_of(name, "-") && has_no_escapes(header) &&
                !sys::includes(subsection, '"')};
}

std::string from_home(const std::string& path, const std::string& home, const std::string& base) {
    return sys::tidy(path.starts_with("~/") ? home + path.substr(1) : sys::under(base, path));
}

} // namespace

std::vector<GitLine> parse_git_config(const std::string& text) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::vector<GitLine> lines;
    Section section;
    for (const auto& whole : joined_lines(text)) {
        const bool has_mark = lines.empty() && whole.starts_with(byte_order_mark);
        std::string rest(sys::trim(std::string_view(whole).substr(has_mark ? byte_order_mark.size() : 0)));
        const bool is_simple =
            has_no_escapes(std::string_view(whole).substr(0, whole.size() - (whole.ends_with('\r') ? 1 : 0)));
        GitLine& line = lines.emplace_back(GitLine{.text = whole, .opens_section = rest.starts_with('[')});
        while (rest.starts_with('[')) section = take_section(rest);
        line.header = section.header;
        if (rest.empty() || rest.starts_with('#') || rest.starts_with(';')) {
            line.is_plain = is_simple &&
                            (!line.opens_section || (section.is_plain && sys::trim(whole) == section.header));
            continue;
        }
        const std::string key(sys::trim(sys::before(rest, '=')));
        line.name = sys::cat(section.name, ".", sys::lower(key));
        line.value = sys::includes(rest, '=') ? plain_value(sys::after(rest, '=')) : "true";
        line.is_plain =
            is_simple && section.is_plain && !line.opens_section && sys::is_made_of(key, "-") &&
            std::ranges::count(rest, '"') % 2 == 0 &&
            (!sys::includes(rest, '"') || sys::trim(sys::after(rest, '=')) == sys::cat('"', line.value, '"'));
    }
    return lines;
}

std::string file_included_by(const GitLine& line, const std::string& path, const std::string& home) {
    const bool includes =
        line.name == "include.path" || (line.name.starts_with("includeif.") && line.name.ends_with(".path"));
    return includes ? from_home(line.value, home, sys::parent(path)) : "";
}

sys::Strings code_named_by(const std::string& text, const std::string& path, std::string top,
                           const std::string& home) {
    const std::vector<GitLine> lines = parse_git_config(text);
    for (const auto& line : lines)
        if (line.name == "core.worktree") top = sys::under(sys::parent(path), line.value);
    sys::Strings paths;
    for (const auto& line : lines) {
        if (line.name == "core.worktree") paths.push_back(top + "/.git");
        if (line.name == "core.hookspath" && !line.value.empty())
            paths.push_back(from_home(line.value, home, top));
        if (std::string file = file_included_by(line, path, home); !file.empty())
            paths.push_back(std::move(file));
    }
    return paths;
}

bool is_rebase_file(const std::string& path) {
    return path.ends_with("/rebase-merge/git-rebase-todo") || path.ends_with("/rebase-merge/strategy") ||
           path.ends_with("/sequencer/opts");
}

} // namespace policy
