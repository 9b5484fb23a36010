#include "chaperon/scope/job_records.hpp"

namespace chaperon {
namespace {

constexpr std::string_view indent = "   ";

// None if Slurm would have left the line out.
std::optional<std::string> unmask_line(const std::string& line, const KnownJob& job, const FileStyle& style) {
    const size_t equals = line.find('=');
    const auto field = line.starts_with(indent) && equals != std::string::npos
                           ? field_named(line.substr(indent.size(), equals - indent.size()))
                           : std::nullopt;
    if (!field) return line;
    const std::string key = line.substr(0, equals + 1);
    // Some releases put a space after some values.
    const std::string_view space = line.ends_with(' ') ? " " : "";
    const std::string shown = line.substr(key.size(), line.size() - key.size() - space.size());
    const auto value = unmask(*field, shown, job, style);
    if (value) return sys::cat(key, *value, space);
    return *field == Field::command ? std::optional(key + "(null)") : std::nullopt;
}

std::string unmask_record(const std::string& record, const KnownJob& job, FileStyle style) {
    const std::string directory_key = sys::cat(indent, "WorkDir=");
    for (const auto& word : sys::words(record)) {
        if (word.starts_with("Restarts=")) style.known.emplace('r', sys::after(word, '='));
        if (word.starts_with("SLUID=")) style.known.emplace('S', sys::after(word, '='));
    }
    std::string text;
    for (const auto& line : sys::lines(record)) {
        // It comes before the files.
        if (line.starts_with(directory_key)) style.directory = line.substr(directory_key.size());
        if (const auto kept = unmask_line(line, job, style)) text += *kept + "\n";
    }
    return text;
}

std::string on_one_line(const std::string& record) {
    const std::string joined = sys::replace_all(record, sys::cat("\n", indent), " ");
    return joined.ends_with("\n\n") ? joined.substr(0, joined.size() - 1) : joined;
}

} // namespace

// A job's name can hold a line that seems to start a record. That hides or shows only that job's own text:
// another job's record always starts with its true id.
std::string unmask_records(const std::string& text, const Scope& scope, const FileStyle& style,
                           bool one_line) {
    sys::Strings records{""};
    for (const auto& line : sys::lines(text)) {
        if (line.starts_with("JobId=") || line.starts_with("StepId=")) records.emplace_back();
        records.back() += line + "\n";
    }
    std::string shown = records[0];
    for (size_t i = 1; i < records.size(); ++i) {
        const std::string& record = records[i];
        const KnownJob* job = scope.find(
            sys::to_number(sys::leading_digits(std::string_view(record).substr(record.find('=') + 1))));
        if (job == nullptr) continue;
        const std::string plain =
            job->tag && record.starts_with("JobId=") ? unmask_record(record, *job, style) : record;
        shown += one_line ? on_one_line(plain) : plain;
    }
    if (shown.empty() && records.size() > 1)
        return records[1].starts_with("JobId=") ? "No jobs in the system\n" : "No job steps in the system\n";
    return shown;
}

} // namespace chaperon
