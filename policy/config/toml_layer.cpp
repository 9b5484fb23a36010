#include "policy/config/layer.hpp"
#include "policy/config/logins.hpp"
#include "sys/error.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <set>
#include <sstream>

#include <toml.hpp>

namespace policy {
namespace {

// toml11 recurses on brackets and dotted keys, and is slow on comments: bound the one and drop the other.
std::string without_comments(std::string_view text, const std::string& file) {
    std::string result;
    int brackets = 0;
    int dots = 0;
    while (!text.empty()) {
        const char c = text[0];
        if (c == '#') {
            text.remove_prefix(std::min(text.find('\n'), text.size()));
            continue;
        }
        const size_t length = c == '"' || c == '\'' ? toml_string_length(text) : 1;
        result += text.substr(0, length);
        text.remove_prefix(length);
        if (c == '[' || c == '{') ++brackets;
        if ((c == ']' || c == '}') && brackets > 0) --brackets;
        dots = c == '\n' || c == ',' ? 0 : dots + int{c == '.'};
        if (brackets + dots > max_config_depth)
            sys::fail(file, ":", std::ranges::count(result, '\n') + 1, ": nested deeper than ",
                      max_config_depth);
    }
    return result;
}

// toml11 3 reads out of bounds when it finds this fault itself.
void check_encoding(const std::string& source, const std::string& file) {
    size_t number = 0;
    for (const auto& line : sys::lines(source))
        if (++number; !sys::is_utf8(line))
            sys::fail(file, ":", number, ": this is not UTF-8 text; save the file as UTF-8");
}

// toml11's message has several lines, of which the first says what is wrong.
std::string summary(std::string_view message) {
    message = message.substr(0, message.find('\n'));
    if (const size_t colon = message.rfind(": "); colon != std::string_view::npos)
        message.remove_prefix(colon + 2);
    if (message.starts_with("[error] ")) message.remove_prefix(8);
    if (message == "unknown value appeared") return "expected a value; text needs straight double quotes";
    return std::string(sys::trim(message));
}

// The message quotes numbered lines of the source, and the last is where parsing stopped.
unsigned long line_of(const toml::exception& error, const std::string& source) {
    // For half of a surrogate pair, toml11 4 counts the lines of the string alone.
    if (const std::string lower = sys::lower(source); sys::includes(error.what(), "0xD800"))
        return std::ranges::count(lower.substr(0, lower.find("\\ud")), '\n') + 1;
    unsigned long line = 1;
    for (const auto& row : sys::lines(error.what()))
        if (const auto number = sys::to_number(sys::trim(sys::before(row, '|'))))
            line = std::max(line, *number);
    return line;
}

// Finds the line on which a value stands.
class Lines {
public:
    explicit Lines(std::string_view source) {
        for (size_t at = 0; (at = source.find('\n', at)) != std::string_view::npos; ++at)
            ends_.push_back(static_cast<std::ptrdiff_t>(at));
    }

    [[nodiscard]] size_t of(const toml::value& value) const {
#if TOML11_VERSION_MAJOR >= 4
        return value.location().first_line_number();
#else
        // location() counts from the file's start for each value, which takes seconds for a long list.
        const auto* region = dynamic_cast<const toml::detail::region*>(toml::detail::get_region(value));
        if (region == nullptr) return value.location().line();
        return std::ranges::lower_bound(ends_, region->first() - region->begin()) - ends_.begin() + 1;
#endif
    }

private:
    std::vector<std::ptrdiff_t> ends_;
};

class Reader {
public:
    Reader(std::string file, std::string_view source) : file_(std::move(file)), lines_(source) {}

    Layer read(const toml::table& table) {
        std::multimap<size_t, const toml::table::value_type*> by_line;
        for (const auto& entry : table) by_line.emplace(lines_.of(entry.second), &entry);
        for (const auto& [number, entry] : by_line) read_key(entry->first, entry->second);
        for (const auto& name : replace_) mark_replaced(name);
        return std::move(layer_);
    }

private:
    [[nodiscard]] std::string origin(const toml::value& value) const {
        return sys::cat(file_, ":", lines_.of(value));
    }

    [[noreturn]] void wrong_type(std::string_view key, const toml::value& value,
                                 std::string_view wanted) const {
        std::ostringstream type;
        type << value.type();
        sys::fail(origin(value), ": ", key, " must be ", wanted, ", not ", type.str());
    }

    [[nodiscard]] Values list(std::string_view key, const toml::value& value) const {
        constexpr std::string_view wanted = R"(a list of strings, like ["a", "b"])";
        if (!value.is_array()) wrong_type(key, value, wanted);
        Values values;
        for (const auto& item : value.as_array()) {
            if (!item.is_string()) wrong_type(key, item, wanted);
            values.push_back({toml::get<std::string>(item), origin(item)});
        }
        return values;
    }

    [[nodiscard]] std::string scalar(const Setting& setting, const toml::value& value) const {
        if (setting.type == Type::flag) {
            if (!value.is_boolean()) wrong_type(setting.name, value, "true or false");
            return value.as_boolean() ? "true" : "false";
        }
        if (setting.type == Type::number) {
            if (!value.is_integer()) wrong_type(setting.name, value, "a whole number");
            return std::to_string(value.as_integer());
        }
        if (setting.type == Type::decimal || setting.type == Type::size || setting.type == Type::time) {
            if (value.is_integer()) return std::to_string(value.as_integer());
            if (value.is_floating()) return std::to_string(value.as_floating());
        }
        if (!value.is_string())
            wrong_type(setting.name, value, setting.type == Type::decimal ? "a number" : "a string");
        if (setting.type == Type::choice && sys::trim(toml::get<std::string>(value)).empty())
            sys::fail(origin(value), ": ", setting.name, " is empty; it must be one of ",
                      sys::join(sys::words(setting.choices), ", "));
        return toml::get<std::string>(value);
    }

    [[nodiscard]] sys::Strings texts(std::string_view key, const toml::value& value) const {
        sys::Strings texts;
        for (auto& item : list(key, value)) texts.push_back(std::move(item.text));
        return texts;
    }

    [[nodiscard]] const toml::table& table(std::string_view key, const toml::value& value) const {
        if (!value.is_table()) wrong_type(key, value, "a section");
        return value.as_table();
    }

    void check_home_path(const std::string& key, const toml::value& value, const std::string& path) const {
        if (path.empty() || path[0] == '/' || path[0] == '~' || sys::contains(sys::components(path), ".."))
            sys::fail(origin(value), ": ", key, ": \"", path, "\" must be relative to the home directory");
    }

    [[nodiscard]] std::vector<Agent::Arguments> arguments(const toml::value& groups) const {
        if (!groups.is_array()) wrong_type("arguments", groups, "[[agent.arguments]] sections");
        std::vector<Agent::Arguments> result;
        for (const auto& group : groups.as_array()) {
            result.emplace_back();
            for (const auto& [key, value] : table("arguments", group)) {
                if (key != "words" && key != "unless")
                    sys::fail(origin(value), ": [[agent.arguments]] takes words and unless, not ", key);
                (key == "words" ? result.back().words : result.back().unless) = texts(key, value);
            }
        }
        return result;
    }

    [[nodiscard]] std::string text(std::string_view key, const toml::value& value) const {
        if (!value.is_string()) wrong_type(key, value, "a string");
        return toml::get<std::string>(value);
    }

    [[nodiscard]] Conversations conversations(const toml::value& section) const {
        Conversations result;
        const std::map<std::string, std::string*> members{{"directory", &result.directory},
                                                          {"pattern", &result.pattern},
                                                          {"marker", &result.marker},
                                                          {"before_project", &result.before_project},
                                                          {"project_pointer", &result.project_pointer}};
        for (const auto& [key, value] : table("conversations", section)) {
            if (key == "files")
                result.files = texts(key, value);
            else if (members.contains(key))
                *members.at(key) = text(key, value);
            else
                sys::fail(origin(value), ": [agent.conversations] has no key \"", key, "\"");
        }
        check_home_path("directory", section, result.directory);
        check_home_path("pattern", section, result.pattern);
        return result;
    }

    [[nodiscard]] Agent agent(const toml::table& section) {
        Agent agent;
        const std::map<std::string, sys::Strings*> lists{{"instruction_files", &agent.instruction_files},
                                                         {"login_variables", &agent.login_variables},
                                                         {"login_must_lack", &agent.login_must_lack}};
        for (const auto& [key, value] : section) {
            if (lists.contains(key))
                *lists.at(key) = texts(key, value);
            else if (key == "arguments")
                agent.arguments = arguments(value);
            else if (key == "conversations")
                layer_.conversations.push_back(conversations(value));
            else if (key == "login")
                read_logins(value);
            else if (key == "directory_variable")
                layer_.directory_variable = text(key, value);
            else if (key == "runs")
                layer_.runs = text(key, value);
            else if (key == "carried_keys")
                agent.carried_keys = carried_keys(value);
            else
                sys::fail(origin(value), ": [agent] has no key \"", key, "\"; settings stand above it");
            if (key == "instruction_files")
                for (const auto& path : agent.instruction_files) check_home_path(key, value, path);
        }
        return agent;
    }

    [[nodiscard]] std::map<std::string, sys::Strings> carried_keys(const toml::value& files) const {
        std::map<std::string, sys::Strings> keys;
        for (const auto& [file, value] : table("carried_keys", files)) {
            check_home_path("carried_keys", value, file);
            keys[file] = texts(file, value);
            if (!std::ranges::all_of(keys[file], [](const auto& key) { return key.starts_with('/'); }))
                sys::fail(origin(value), ": carried_keys must be JSON pointers, like \"/a/b\"");
        }
        return keys;
    }

    [[nodiscard]] sys::Strings ids(std::string_view key, const toml::value& value) const {
        sys::Strings ids;
        for (const auto& item : value.as_array()) {
            if (!item.is_integer() && !item.is_string()) wrong_type(key, item, "a list of whole numbers");
            ids.push_back(item.is_integer() ? std::to_string(item.as_integer()) : text(key, item));
        }
        return ids;
    }

    void flatten(const std::string& prefix, const toml::value& members, Section& section) const {
        for (const auto& [name, value] : table("credential", members)) {
            const std::string key = prefix + sys::lower(name);
            if (section.fields.contains(key)) sys::fail(origin(value), ": ", key, " is set twice");
            if (value.is_table() && key == "oauth")
                flatten("oauth.", value, section);
            else if (value.is_boolean())
                section.fields[key] = {Section::Kind::flag, {value.as_boolean() ? "true" : "false"}};
            else if (value.is_string())
                section.fields[key] = {Section::Kind::text, {toml::get<std::string>(value)}};
            else if (value.is_array() && key == "allowed_users")
                section.fields[key] = {Section::Kind::list, ids(key, value)};
            else if (value.is_array())
                section.fields[key] = {Section::Kind::list, texts(key, value)};
            else
                wrong_type(key, value, "a string, a list of strings, true or false");
        }
    }

    void read_credentials(const toml::value& sections) {
        if (!sections.is_array())
            wrong_type("credential", sections, "[[credential]] sections, in double brackets");
        for (const auto& members : sections.as_array()) {
            layer_.credentials.push_back({{}, origin(members)});
            flatten("", members, layer_.credentials.back());
        }
    }

    void read_logins(const toml::value& sections) {
        if (!sections.is_array())
            wrong_type("login", sections, "[[agent.login]] sections, in double brackets");
        for (const auto& members : sections.as_array()) {
            Section section{{}, origin(members)};
            flatten("", members, section);
            check_home_path("file", members, layer_.logins.emplace_back(read_login(section)).file);
        }
    }

    void read_key(const std::string& spelling, const toml::value& value) {
        const std::string key = sys::lower(spelling);
        if (!keys_.insert(key).second) sys::fail(origin(value), ": ", key, " is set twice");
        const Setting* setting = find_setting(key);
        if (key == "match") {
            layer_.match = list(key, value);
        } else if (key == "replace") {
            replace_ = list(key, value);
        } else if (key == "credential") {
            read_credentials(value);
        } else if (key == "channel") {
            if (!value.is_table()) wrong_type(key, value, "one [channel] section, in single brackets");
            flatten("", value, layer_.channel.emplace(Section{{}, origin(value)}));
        } else if (key == "agent" && value.is_table()) {
            layer_.agent = agent(value.as_table());
            layer_.agent_origin = origin(value);
        } else if (setting != nullptr) {
            Values values = setting->is_list() ? list(key, value) : Values{};
            if (!setting->is_list()) values.push_back({scalar(*setting, value), origin(value)});
            layer_.assignments.push_back({setting, std::move(values), false, origin(value)});
        } else if (value.is_table()) {
            // This is an error, not a warning, since all the settings below the heading would be ignored.
            sys::fail(origin(value), ": there is no [", spelling,
                      "] section; settings stand at the top level");
        } else {
            layer_.unknown.push_back(sys::cat(origin(value), ": ", unknown_key(spelling)));
        }
    }

    void mark_replaced(const Value& name) {
        const Setting* setting = find_setting(sys::lower(name.text));
        if (setting == nullptr) sys::fail(name.origin, ": replace: ", unknown_key(name.text));
        const auto found = std::ranges::find(layer_.assignments, setting, &Assignment::setting);
        if (found == layer_.assignments.end() || !setting->is_list())
            sys::fail(name.origin, ": replace names ", setting->name,
                      ", which is not a list that this file sets");
        found->replace = true;
    }

    std::string file_;
    Lines lines_;
    Layer layer_;
    Values replace_;
    std::set<std::string> keys_;
};

} // namespace

size_t toml_string_length(std::string_view text) {
    const bool multiline = text.starts_with(R"(""")") || text.starts_with("'''");
    const std::string_view quote = text.substr(0, multiline ? 3 : 1);
    for (size_t i = quote.size(); i < text.size(); ++i) {
        if (text[i] == '\\' && quote[0] == '"')
            ++i;
        else if (text.substr(i).starts_with(quote))
            return multiline ? std::min(text.find_first_not_of(quote[0], i), text.size()) : i + 1;
        else if (text[i] == '\n' && !multiline)
            return i;
    }
    return text.size();
}

Layer parse_toml(std::string_view text, const std::string& file) {
    const std::string source = without_comments(plain_text(text, file), file);
    if (sys::trim(source).empty()) return {};
    check_encoding(source, file);
    std::istringstream stream(source);
    try {
        // toml11 copies the file's name for each character that it reads, so it gets none.
        return Reader(file, source).read(toml::parse(stream, "").as_table());
    } catch (const toml::exception& error) {
        sys::fail(file, ":", line_of(error, source), ": not valid TOML: ", summary(error.what()));
    }
}

} // namespace policy
