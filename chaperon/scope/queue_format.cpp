// A rewritten field prints as: one character, MARK column MARK job MARK directory MARK value MARK.
// The character is there because --Format can only put text after a field.
#include "chaperon/scope/queue_format.hpp"

#include <ranges>

namespace chaperon {
namespace {

constexpr size_t max_width = 1U << 16;

size_t end_of_size(std::string_view text, size_t start) {
    if (text.substr(start).starts_with('.')) ++start;
    return std::min(text.find_first_not_of("0123456789", start), text.size());
}

} // namespace

std::string QueueFormat::open(Field field, std::string_view size) {
    const bool right = size.starts_with('.');
    columns_.push_back(
        {field, std::min<size_t>(sys::to_number(size.substr(right ? 1 : 0)).value_or(0), max_width), right});
    return sys::cat(mark_, columns_.size() - 1, mark_);
}

std::string QueueFormat::rewrite_letters(const std::string& format) {
    everything_ = sys::lower(format) == "%all";
    const std::map<char, Field> masked{{'k', Field::comment}, {'o', Field::command}, {'Z', Field::directory}};
    sys::Strings parts = sys::split(format, '%');
    for (size_t i = 1; i < parts.size(); ++i) {
        const std::string part = parts[i];
        const size_t letter = end_of_size(part, 0);
        if (letter == part.size() || !masked.contains(part[letter])) continue;
        const std::string start = open(masked.at(part[letter]), part.substr(0, letter));
        parts[i] =
            sys::cat("1i", start, "%A", mark_, mark_, "%", part[letter], mark_, part.substr(letter + 1));
    }
    return sys::join(parts, "%");
}

std::string QueueFormat::rewrite_names(const std::string& format) {
    sys::Strings items = sys::split(format, ',');
    for (auto& item : items) {
        const size_t colon = item.find(':');
        const std::string name = item.substr(0, colon);
        const auto field = field_named(name);
        if (!field) continue;
        const std::string rest = colon == std::string::npos ? "20" : item.substr(colon + 1);
        const size_t suffix = end_of_size(rest, 0);
        item = sys::cat("jobid:1", open(*field, rest.substr(0, suffix)), ",jobid:0", mark_, ",workdir:0",
                        mark_, ",", name, ":0", mark_, rest.substr(suffix));
    }
    return sys::join(items, ",");
}

// With %all no field has a width.
std::string QueueFormat::finish_all(const std::string& output, const Scope& scope, const FileStyle& style) {
    std::string text;
    bool is_shown = true;
    for (const auto& line : sys::lines(output)) {
        sys::Strings cells = sys::split(line, '|');
        // The columns are in the order of their letters, with %i for the job and %Z last. Those before it may
        // hold the separator.
        const auto id =
            std::ranges::find_if(cells | std::views::drop('i' - 'a'),
                                 [](const std::string& cell) { return job_of(cell).has_value(); });
        // A line without an id is the header, or the rest of a row that holds a newline.
        if (id != cells.end()) is_shown = scope.find(job_of(*id)) != nullptr;
        if (!is_shown) continue;
        constexpr long to_comment = 'k' - 'i';
        constexpr long to_command = 'o' - 'i';
        if (const KnownJob* job = cells.end() - id > to_command ? scope.find(job_of(*id)) : nullptr;
            job != nullptr && job->tag) {
            id[to_comment] = unmask(Field::comment, id[to_comment], *job, style).value_or("(null)");
            id[to_command] = unmask(Field::command, id[to_command], *job, style).value_or("(null)");
            cells.back() = job->tag->real_directory(cells.back());
        }
        text += sys::join(cells, "|") + "\n";
    }
    return text;
}

std::string QueueFormat::finish(const std::string& output, const Scope& scope, FileStyle style) const {
    if (everything_) return finish_all(output, scope, style);
    const sys::Strings pieces = sys::split(output, mark_);
    std::string text = pieces.empty() ? "" : pieces[0];
    for (size_t i = 1; i + 4 < pieces.size(); i += 5) {
        const Column& column = columns_.at(std::stoul(pieces[i]));
        std::string value = pieces[i + 3];
        style.directory = pieces[i + 2];
        if (const KnownJob* job = scope.find(sys::to_number(pieces[i + 1])))
            value = unmask(column.field, value, *job, style).value_or("(null)");
        if (!text.empty()) text.pop_back();
        text += fit(value, column.width, column.right) + pieces[i + 4];
    }
    return text;
}

} // namespace chaperon
