#include "chaperon/unmask.hpp"

#include "policy/file_pattern.hpp"
#include "policy/job.hpp"

namespace chaperon {
namespace {

bool is_lent_file(std::string_view word) {
    return word.starts_with("/proc/") && word.find("/fd/") != std::string::npos;
}

bool is_staging(std::string_view text) {
    return text.find("/agent-sandbox/jobs/") != std::string::npos || text.ends_with(policy::log_terminal);
}

// What the site has put around the tag stays.
std::string unmask_comment(const std::string& shown, const Tag& tag) {
    std::string_view word = find_tag(shown);
    if (word.empty()) return shown;
    if (const std::string whole = write_tag(tag); !tag.directory.empty() && word.starts_with(whole))
        word = word.substr(0, whole.size());
    return sys::replace_all(shown, word, read_tag(word).value_or(tag).comment);
}

// The rest is the script's or the command's arguments.
std::optional<std::string> unmask_command(const std::string& shown, const Tag& tag) {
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
    Tag tag;
    for (size_t i = 0; i < words.size(); ++i) {
        const std::string& word = words[i];
        const auto next_is = [&](const char* text) { return i + 2 < words.size() && words[i + 1] == text; };
        if (const auto found =
                word.starts_with("--comment=") ? read_tag(word.substr(word.find('=') + 1)) : std::nullopt) {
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
        } else if (is_lent_file(word)) {
            if (!tag.command.empty()) kept.push_back(tag.command);
        } else if (word != "--export=ALL" && word != "--ignore-pbs" && word != evaluation_check &&
                   word != splitting_check && !is_staging(word) && find_tag(word).empty()) {
            kept.push_back(word);
        }
    }
    return sys::join(kept, " ");
}

std::optional<std::string> unless_empty(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

} // namespace

std::optional<Field> field_named(const std::string& name) {
    static const std::map<std::string, Field> fields{{"comment", Field::comment},
                                                     {"clusterfeature", Field::cluster_constraint},
                                                     {"clusterfeatures", Field::cluster_constraint},
                                                     {"command", Field::command},
                                                     {"stdout", Field::output},
                                                     {"standardoutput", Field::output},
                                                     {"stderr", Field::error},
                                                     {"standarderror", Field::error},
                                                     {"stdin", Field::input},
                                                     {"standardinput", Field::input},
                                                     {"submitline", Field::submit_line},
                                                     {"workdir", Field::directory},
                                                     {"workingdirectory", Field::directory},
                                                     {"currentworkingdirectory", Field::directory}};
    const auto found = fields.find(sys::replace_all(sys::lower(name), "_", ""));
    return found == fields.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> unmask(Field field, const std::string& shown, const Tag& tag) {
    const bool staged = is_staging(shown);
    switch (field) {
    case Field::comment: return unless_empty(unmask_comment(shown, tag));
    case Field::cluster_constraint: return read_tag(shown) ? std::nullopt : std::optional(shown);
    case Field::command: return unmask_command(shown, tag);
    case Field::output: return staged ? unless_empty(tag.output) : shown;
    case Field::error:
        return staged || !tag.error.empty() ? unless_empty(tag.error.empty() ? tag.output : tag.error)
                                            : shown;
    case Field::input: return tag.input.empty() ? shown : tag.input;
    case Field::directory: return tag.real_directory(shown);
    default: return unmask_submit_line(shown);
    }
}

std::string stream_file(Field field, const KnownJob& job, const Tag& tag, const std::string& directory,
                        const std::string& user) {
    std::string pattern = field == Field::error && !tag.error.empty() ? tag.error : tag.output;
    if (field == Field::input) pattern = tag.input.empty() ? "/dev/null" : tag.input;
    if (pattern.empty()) return sys::cat(tag.real_directory(directory), "/slurm-", job.id, ".out");
    const std::string index = sys::to_number(job.array_index) ? job.array_index : "4294967294";
    return policy::expand_file_pattern(pattern, {{'j', std::to_string(job.id)},
                                                 {'A', std::to_string(job.leader)},
                                                 {'a', index},
                                                 {'u', user},
                                                 {'x', job.name}});
}

std::string fit(std::string text, size_t width, bool right) {
    if (width == 0) return text;
    if (right && text.size() < width) text.insert(0, width - text.size(), ' ');
    text.resize(width, ' ');
    return text;
}

} // namespace chaperon
