#include "gateway/docker/dockerfile.hpp"

#include "gateway/docker/docker_rules.hpp"
#include "policy/config/layer.hpp"
#include "sys/json_text.hpp"

namespace gateway::docker {
namespace {

// These only set what an image says of itself.
constexpr std::string_view settings =
    "ARG ENV LABEL WORKDIR USER EXPOSE VOLUME CMD ENTRYPOINT STOPSIGNAL HEALTHCHECK MAINTAINER";

// Each instruction on one line, by the number of its first.
std::map<size_t, std::string> instructions_in(std::string_view text) {
    std::map<size_t, std::string> instructions;
    size_t number = 0;
    size_t open = 0;
    for (const auto& line : sys::lines(policy::plain_text(text, "the Dockerfile"))) {
        ++number;
        const std::string_view content = sys::trim(line);
        if (content.empty() || content.starts_with('#')) continue;
        const bool goes_on = content.ends_with('\\');
        if (open == 0) open = number;
        instructions[open] += goes_on ? line.substr(0, line.rfind('\\')) : line;
        if (!goes_on) open = 0;
    }
    return instructions;
}

std::optional<sys::Strings> json_form(const std::string& text) {
    const bool is_flat = text.starts_with('[') && std::ranges::count(text, '[') < 1000;
    const Json json = is_flat ? Json::parse(text, nullptr, false) : Json();
    if (!json.is_array() || !std::ranges::all_of(json, &Json::is_string)) return std::nullopt;
    return json.get<sys::Strings>();
}

// No parser finds a flag, a here-document or the end of a line in this.
std::string as_json(const sys::Strings& words) {
    return sys::replace_all(Json(words).dump(-1, ' ', true), "<", "\\u003c");
}

// Removes the first word from TEXT.
std::string take_word(std::string& text) {
    std::string word = text.substr(0, text.find_first_of(" \t"));
    text = sys::trim(text.substr(word.size()));
    return word;
}

} // namespace

Dockerfile::Dockerfile(std::string_view text, std::map<std::string, std::string> arguments,
                       const std::string& target)
    : arguments_(std::move(arguments)) {
    const auto is_at_target = [&] {
        return !target.empty() && !stages_.empty() && stages_.back().name == sys::lower(target);
    };
    for (const auto& [number, instruction] : instructions_in(text)) {
        std::string rest(sys::trim(instruction));
        const std::string keyword = sys::upper(take_word(rest));
        if (keyword == "FROM" && is_at_target()) break;
        sys::with_context(sys::cat("line ", number, " of the Dockerfile"), [&] { add(keyword, rest); });
    }
    if (stages_.empty()) sys::fail("the Dockerfile has no FROM");
    if (!target.empty() && !is_at_target()) sys::fail("the Dockerfile has no stage named ", target);
}

void Dockerfile::add(const std::string& keyword, const std::string& rest) {
    if (const std::string spaced = sys::replace_all(rest, "\t", " ");
        !sys::is_utf8(rest) || sys::printable(spaced) != spaced || rest.ends_with('\\'))
        sys::fail("it holds a control character, or ends in a backslash");
    if (keyword == "FROM") {
        add_from(rest);
    } else if (stages_.empty()) {
        if (keyword != "ARG") sys::fail(keyword, " stands before the first FROM");
        add_global_arguments(rest);
    } else if (keyword == "RUN") {
        if (rest.starts_with("--") || rest.starts_with("<<"))
            sys::fail("RUN ", sys::before(rest, ' '),
                      " is not allowed: it needs BuildKit, which cannot be filtered");
        const Stage& stage = stages_.back();
        if (!json_form(rest) && stage.shell.empty())
            lines_.push_back({"RUN ", stage.image, rest, false, true});
        else
            lines_.push_back({"RUN " + as_json(json_form(rest).value_or(sys::concat(stage.shell, {rest})))});
    } else if (keyword == "SHELL") {
        stages_.back().shell = json_form(rest).value_or(sys::Strings{});
        if (stages_.back().shell.empty()) sys::fail("SHELL takes a list in JSON");
        lines_.push_back({"SHELL " + as_json(stages_.back().shell)});
    } else if (keyword == "COPY" || keyword == "ADD") {
        add_copy(keyword, rest);
    } else if (sys::is_one_of(keyword, settings)) {
        lines_.push_back({sys::cat(keyword, " ", rest)});
    } else {
        sys::fail(keyword, " is not allowed");
    }
}

void Dockerfile::add_global_arguments(const std::string& rest) {
    lines_.push_back({"ARG " + rest});
    for (const auto& word : sys::words(rest)) {
        const std::string name = sys::before(word, '=');
        std::string value = name == word ? "" : sys::after(word, '=');
        std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
        globals_[name] = arguments_.contains(name) ? arguments_[name] : expanded(value);
    }
}

// $NAME, ${NAME} and ${NAME:-DEFAULT}.
std::string Dockerfile::expanded(std::string_view word) const {
    std::string result;
    for (size_t dollar = 0;
         (dollar = word.find('$')) != std::string_view::npos && result.size() < max_dockerfile_size;) {
        result += word.substr(0, dollar);
        word.remove_prefix(dollar + 1);
        const bool is_braced = word.starts_with('{');
        const size_t length =
            is_braced
                ? std::min(word.find('}'), word.size())
                : static_cast<size_t>(std::ranges::find_if_not(word, sys::is_name_character) - word.begin());
        const std::string inner(word.substr(is_braced ? 1 : 0, length - (is_braced ? 1 : 0)));
        word.remove_prefix(std::min(length + (is_braced ? 1 : 0), word.size()));
        const auto found = globals_.find(sys::before(inner, ':'));
        if (found != globals_.end() && !found->second.empty())
            result += found->second.substr(0, 1000);
        else if (sys::includes(inner, ":-"))
            result += inner.substr(inner.find(":-") + 2);
    }
    return result.append(word);
}

std::optional<size_t> Dockerfile::stage_named(const std::string& name) const {
    const auto found = std::ranges::find(stages_, sys::lower(name), &Stage::name);
    return name.empty() || found == stages_.end() ? std::nullopt
                                                  : std::optional<size_t>(found - stages_.begin());
}

// The stages get names of ours, so that no image's id can be taken for one.
void Dockerfile::add_from(const std::string& rest) {
    sys::Strings words = sys::words(rest);
    if (!words.empty() && words[0].starts_with("--platform=$"))
        words.erase(words.begin()); // the engine's own
    if (words.size() != 1 && (words.size() != 3 || sys::upper(words[1]) != "AS"))
        sys::fail("FROM takes IMAGE or IMAGE AS NAME");
    const std::string base = expanded(words[0]);
    const auto earlier = stage_named(base);
    Line line{"FROM ", "", sys::cat(" AS stage-", stages_.size()), true};
    if (earlier || base == "scratch") {
        line.start += earlier ? sys::cat("stage-", *earlier) : base;
    } else {
        split_image(base);
        line.image = base;
    }
    lines_.push_back(line);
    stages_.push_back(earlier ? Stage(stages_[*earlier]) : Stage{"", line.image, {}});
    stages_.back().name = words.size() == 3 ? sys::lower(words[2]) : "";
}

void Dockerfile::add_copy(const std::string& keyword, std::string rest) {
    Line line{keyword};
    std::string from;
    while (rest.starts_with("--")) {
        const std::string flag = take_word(rest);
        const std::string name = sys::before(flag, '=');
        if (name == "--from" && keyword == "COPY")
            from = expanded(sys::after(flag, '='));
        else if (sys::is_one_of(name, "--chown --chmod") && sys::is_made_of(sys::after(flag, '='), ":.-${}"))
            line.start += " " + flag;
        else if (flag != "--link")
            sys::fail(keyword, " ", flag, " is not allowed");
    }
    if (const auto stage = sys::to_number(from) ? sys::to_number(from) : stage_named(from);
        stage && *stage + 1 < stages_.size()) {
        line.start += sys::cat(" --from=stage-", *stage);
    } else if (!from.empty()) {
        split_image(from);
        line.start += " --from=";
        line.image = from;
    }
    const sys::Strings paths = json_form(rest).value_or(sys::words(rest));
    if (paths.size() < 2 || rest.starts_with("<<")) sys::fail(keyword, " takes files and a destination");
    for (size_t i = 0; keyword == "ADD" && i + 1 < paths.size(); ++i)
        if (!sys::is_made_of(paths[i], "./-+*? "))
            sys::fail("ADD ", paths[i],
                      " is not allowed: the engine would fetch a URL past the network's rules; use RUN with "
                      "curl, or COPY");
    line.end = " " + as_json(paths);
    lines_.push_back(line);
}

sys::Strings Dockerfile::images() const {
    sys::Strings all;
    for (const auto& line : lines_)
        if (!line.image.empty() && !sys::contains(all, line.image)) all.push_back(line.image);
    return all;
}

std::string Dockerfile::text(const std::map<std::string, Base>& bases, const std::string& label) const {
    std::string result;
    for (const auto& line : lines_) {
        Base base = line.image.empty() ? Base{} : bases.at(line.image);
        if (base.shell.empty()) base.shell = {"/bin/sh", "-c"};
        result += sys::cat(
            line.start, line.needs_shell ? as_json(sys::concat(base.shell, {line.end})) : base.id + line.end,
            "\n", line.starts_stage ? sys::cat("LABEL ", label, "\n") : "");
    }
    return result;
}

} // namespace gateway::docker
