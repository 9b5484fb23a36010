#include "policy/config/render.hpp"

#include "sys/error.hpp"

#include <utility>

namespace policy {
namespace {

std::string toml_list(const Values& values) {
    std::string text = "[";
    for (const auto& value : values) text += sys::cat("\n    ", toml_string(value.text), ",");
    return text + (values.empty() ? "]" : "\n]");
}

std::string comment(std::string_view text) {
    constexpr size_t width = 100;
    std::string result;
    std::string line = "#";
    for (const auto& word : sys::words(text)) {
        if (line.size() + word.size() >= width) result += std::exchange(line, "#") + "\n";
        line += " " + word;
    }
    return result + line + "\n";
}

std::string toml_value(const Assignment& assignment) {
    if (assignment.setting->is_list()) return toml_list(assignment.values);
    const Value& value = assignment.values.back();
    const Setting& setting = *assignment.setting;
    return toml_scalar(setting,
                       sys::with_context(value.origin, [&] { return check_scalar(setting, value.text); }));
}

} // namespace

std::string toml_string(std::string_view text) {
    std::string result = "\"";
    for (const char c : text) {
        if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f)
            result += "\\u00" + sys::to_hex({&c, 1});
        else
            result += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
    return result + "\"";
}

std::string toml_scalar(const Setting& setting, const std::string& text) {
    return sys::contains(std::array{Type::flag, Type::number, Type::decimal}, setting.type)
               ? text
               : toml_string(text);
}

std::string match_for(const std::string& project) {
    std::string pattern;
    for (const char c : project)
        pattern += sys::cat(sys::includes("*?[\\", c) ? "\\" : "", c == '$' ? "$" : "", c);
    return pattern;
}

std::string to_toml(const std::vector<Layer>& layers) {
    std::string text;
    std::map<const Setting*, Assignment> folded;
    for (const auto& layer : layers) {
        if (layer.match) text += sys::cat("match = ", toml_list(*layer.match), "\n");
        for (const auto& message : layer.unknown)
            text += sys::cat("# Left out: ", sys::printable(message), "\n");
        for (const auto& assignment : layer.assignments) {
            const bool first = &*std::ranges::find(layer.assignments, assignment.setting,
                                                   &Assignment::setting) == &assignment;
            const bool narrows = assignment.setting->always_replaces() && first;
            const auto [earlier, added] = folded.emplace(assignment.setting, assignment);
            if (assignment.replace || narrows)
                earlier->second = assignment;
            else if (!added)
                sys::append(earlier->second.values, assignment.values);
        }
    }
    Values replaced;
    for (const auto& [setting, assignment] : folded) {
        if (assignment.replace && !setting->always_replaces())
            replaced.push_back({std::string(setting->name), ""});
        text += sys::cat(setting->name, " = ", toml_value(assignment), "\n");
    }
    return replaced.empty() ? text : sys::cat(text, "replace = ", toml_list(replaced), "\n");
}

std::string config_template() {
    std::string text = comment(
        "Your agent-sandbox settings. Remove the # before a setting to change it. Lists add to the defaults; "
        "to replace one, also name it in a line like replace = [\"devices\"]. Paths expand ~, $NAME and "
        "${NAME}. "
        "Settings for one project go in conf.d/NAME.toml beside this file, with match = [\"/the/project\"]. "
        "`agent-sandbox config show` prints what is in force.");
    for (const auto& setting : settings) {
        if (setting.rule == Rule::admin_only || setting.rule == Rule::profile) continue;
        std::string help(setting.help);
        if (!setting.choices.empty())
            help += sys::cat(" One of: ", sys::join(sys::words(setting.choices), ", "), ".");
        if (setting.is_list() && !setting.defaults.empty()) help += sys::cat(" Default: ", setting.defaults);
        std::string value = setting.is_list() ? "[]" : toml_scalar(setting, std::string(setting.defaults));
        if (setting.rule == Rule::narrows) value = sys::cat("[", toml_string(setting.defaults), "]");
        text += sys::cat("\n", comment(help), "#", setting.name, " = ", value, "\n");
    }
    return text;
}

} // namespace policy
