#include "chaperon/scope/unmask.hpp"

#include "chaperon/request/cluster.hpp"
#include "policy/wire/job.hpp"
#include "sys/path.hpp"

namespace chaperon {
namespace {

bool is_attached_file(std::string_view word) {
    return word.starts_with("/proc/") && sys::includes(word, "/fd/");
}

bool is_staging(std::string_view text) {
    return sys::includes(text, "/agent-sandbox/jobs/") || text.ends_with(policy::log_terminal);
}

// What the site has put around the tag stays.
std::string unmask_comment(const std::string& shown, const slurm::Tag& tag) {
    std::string_view word = slurm::find_tag(shown);
    if (word.empty()) return shown;
    if (const std::string whole = slurm::write_tag(tag); !tag.directory.empty() && word.starts_with(whole))
        word = word.substr(0, whole.size());
    const std::string comment = slurm::read_tag(word).value_or(tag).comment;
    const std::string plain = sys::replace_all(shown, word, comment);
    return comment.empty() ? std::string(sys::trim(plain)) : plain;
}

// The rest is the script's or the command's arguments.
std::optional<std::string> unmask_command(const std::string& shown, const slurm::Tag& tag) {
    if (tag.command.empty()) return std::nullopt;
    sys::Strings words = sys::split(shown, ' ');
    if (words.size() > 3 && words[1] == "step") words.erase(words.begin(), words.begin() + 3);
    if (!words.empty()) words[0] = tag.command;
    return sys::join(words, " ");
}

// The words that were typed are not kept, so this is their plain form less our additions.
std::string unmask_submit_line(const std::string& shown) {
    const sys::Strings words = sys::split(shown, ' ');
    sys::Strings kept;
    slurm::Tag tag;
    for (size_t i = 0; i < words.size(); ++i) {
        const std::string& word = words[i];
        const auto next_is = [&](const char* text) { return i + 2 < words.size() && words[i + 1] == text; };
        if (const auto found =
                word.starts_with("--comment=") ? slurm::read_tag(sys::after(word, '=')) : std::nullopt) {
            tag = *found;
            for (const auto& [name, value] : {std::pair{"comment", tag.comment},
                                              {"output", tag.output},
                                              {"error", tag.error},
                                              {"input", tag.input}})
                if (!value.empty()) kept.push_back(sys::cat("--", name, "=", value));
        } else if ((word.ends_with("/entry") && next_is("step")) ||
                   (word.ends_with("/chaperon") && next_is("hold"))) {
            i += 2;
        } else if (constexpr std::string_view option = "--chdir="; word.starts_with(option)) {
            kept.push_back(sys::cat(option, tag.real_directory(word.substr(option.size()))));
        } else if (is_attached_file(word)) {
            if (!tag.command.empty()) kept.push_back(tag.command);
        } else if (word != "--export=ALL" && word != "--ignore-pbs" && word != slurm::evaluation_check &&
                   word != slurm::splitting_check && !is_staging(word) && slurm::find_tag(word).empty()) {
            kept.push_back(word);
        }
    }
    return sys::join(kept, " ");
}

std::optional<std::string> unless_empty(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

std::string expand(const std::string& pattern, const KnownJob& job, const FileStyle& style) {
    const std::string index = sys::to_number(job.array_index) ? job.array_index : "4294967294";
    slurm::PatternValues values{{'j', sys::cat(job.id)},
                                {'A', sys::cat(job.leader)},
                                {'a', index},
                                {'u', style.user},
                                {'x', job.name}};
    if (slurm::pattern_uses(pattern, "brS")) {
        values['b'] = index.substr(index.size() - 1);
        values.insert(style.known.begin(), style.known.end());
        for (const char letter : slurm::letters_unknown_to(style.slurm_release())) values.erase(letter);
    }
    return slurm::expand_file_pattern(pattern, values);
}

// The log of a job that has chosen none. An array's tag has the pattern.
std::optional<std::string> default_log(const KnownJob& job, const slurm::Tag& tag, const FileStyle& style) {
    std::string name = tag.output.empty() ? "slurm-%j.out" : sys::leaf(tag.output);
    const auto path = [&](const std::string& file) {
        return sys::under(tag.directory.empty() ? style.directory : tag.directory, file);
    };
    if (style.form == FileStyle::Form::expanded) return path(expand(name, job, style));
    const unsigned long release = style.slurm_release();
    if (release >= 2511) return name;
    if (style.form == FileStyle::Form::stored) return std::nullopt;
    return path(release >= 2405 ? name : expand("slurm-%j.out", job, style));
}

// Some releases show the output's file for a job without --error, and some show nothing. So a file is put in
// only where Slurm has SHOWN our stand-in.
std::optional<std::string> unmask_file(Field field, const std::string& shown, const KnownJob& job,
                                       const slurm::Tag& tag, const FileStyle& style) {
    std::string pattern = field == Field::input ? tag.input : "";
    if (field == Field::error) pattern = tag.error;
    if (pattern.empty()) {
        if (!is_staging(shown)) return shown;
        if (tag.output.empty() || tag.output == sys::under(tag.directory, "slurm-%A_%a.out"))
            return default_log(job, tag, style);
        pattern = tag.output;
    }
    return style.form == FileStyle::Form::expanded ? expand(pattern, job, style) : pattern;
}

} // namespace

std::optional<Field> field_named(const std::string& name) {
    const std::string plain = sys::replace_all(sys::lower(name), "_", "");
    if (plain == "comment") return Field::comment;
    if (plain == "command") return Field::command;
    if (plain == "submitline") return Field::submit_line;
    if (plain == "clusterfeature" || plain == "clusterfeatures") return Field::cluster_constraint;
    if (plain == "stdout" || plain == "standardoutput") return Field::output;
    if (plain == "stderr" || plain == "standarderror") return Field::error;
    if (plain == "stdin" || plain == "standardinput") return Field::input;
    if (sys::is_one_of(plain, "workdir workingdirectory currentworkingdirectory")) return Field::directory;
    return std::nullopt;
}

FileStyle file_style(const Caller& caller, bool expands) {
    return {expands ? FileStyle::Form::expanded : FileStyle::Form::pattern, caller.context.account.name,
            [&caller] { return slurm_release(caller); }};
}

std::optional<std::string> unmask(Field field, const std::string& shown, const KnownJob& job,
                                  const FileStyle& style) {
    if (!job.tag) return shown;
    const slurm::Tag& tag = *job.tag;
    switch (field) {
    case Field::comment: return unless_empty(unmask_comment(shown, tag));
    case Field::cluster_constraint: return slurm::read_tag(shown) ? std::nullopt : std::optional(shown);
    case Field::command: return unmask_command(shown, tag);
    case Field::directory: return tag.real_directory(shown);
    case Field::submit_line: return unmask_submit_line(shown);
    default: return unmask_file(field, shown, job, tag, style);
    }
}

std::string fit(std::string text, size_t width, bool right) {
    if (width == 0) return text;
    if (right && text.size() < width) text.insert(0, width - text.size(), ' ');
    text.resize(width, ' ');
    return text;
}

} // namespace chaperon
