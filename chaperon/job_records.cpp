#include "chaperon/job_records.hpp"

#include "chaperon/unmask.hpp"
#include "policy/job.hpp"

namespace chaperon {
namespace {

class Record {
public:
    Record(std::string text, bool one_line) : text_(std::move(text)), gap_(one_line ? " " : "\n   ") {}

    std::string unmasked(const KnownJob& job, const Tag& tag, const std::string& user) {
        const std::string directory = value_of(find("WorkDir", "Comment"));
        for (const auto& [key, next] :
             {std::pair{"StdOut", ".log"}, {"StdErr", ".log"}, {"StdIn", "/dev/null"}}) {
            const Span span = find_through(key, next);
            replace(span, stream_file(field_named(key).value_or(Field::output), job, tag, directory, user));
        }
        const Span comment = find_through("Comment", " ");
        if (tag.comment.empty() && comment.size != 0)
            text_.erase(comment.start - gap_.size() - std::string_view("Comment=").size(),
                        gap_.size() + std::string_view("Comment=").size() + comment.size);
        else
            replace(comment, tag.comment + " ");
        if (!tag.directory.empty())
            replace(find_through("WorkDir", policy::directory_for_slurm), tag.directory);
        const Span line = find("SubmitLine", "WorkDir");
        replace(line, unmask(Field::submit_line, value_of(line), tag).value_or(""));
        const Span command = find("Command", line.size == 0 ? "WorkDir" : "SubmitLine");
        replace(command, unmask(Field::command, value_of(command), tag).value_or("(null)"));
        return text_;
    }

private:
    struct Span {
        size_t start = 0, size = 0;
    };

    [[nodiscard]] Span between(const std::string& key, const std::string& end, size_t extra) const {
        const size_t found = text_.rfind(sys::cat(gap_, key, "="));
        if (found == std::string::npos) return {};
        const size_t start = found + gap_.size() + key.size() + 1;
        const size_t stop = text_.find(end, start);
        return stop == std::string::npos ? Span{} : Span{start, stop - start + extra};
    }
    // The value of KEY, which the key NEXT follows.
    [[nodiscard]] Span find(const std::string& key, const std::string& next) const {
        return between(key, gap_ == " " ? sys::cat(" ", next, "=") : gap_, 0);
    }
    // The value of KEY, which ends in ENDING.
    [[nodiscard]] Span find_through(const std::string& key, const std::string& ending) const {
        return between(key, ending, ending.size());
    }
    [[nodiscard]] std::string value_of(Span span) const { return text_.substr(span.start, span.size); }
    void replace(Span span, const std::string& value) {
        if (span.size != 0) text_.replace(span.start, span.size, value);
    }

    std::string text_, gap_;
};

} // namespace

// A job's name can hold a line that seems to start a record. That hides or shows only that job's own text:
// another job's record always starts with its true id.
std::string unmask_records(const std::string& text, const Scope& scope, const std::string& user,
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
        if (job != nullptr)
            shown += job->tag && record.starts_with("JobId=")
                         ? Record(record, one_line).unmasked(*job, *job->tag, user)
                         : record;
    }
    if (shown.empty() && records.size() > 1)
        return records[1].starts_with("JobId=") ? "No jobs in the system\n" : "No job steps in the system\n";
    return shown;
}

} // namespace chaperon
