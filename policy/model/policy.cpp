#include "policy/model/policy.hpp"

#include "policy/model/git_remote.hpp"
#include "policy/model/network_rule.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

bool is_scalar(const std::string& name) {
    const Setting* setting = find_setting(name);
    return setting != nullptr && !setting->is_list();
}

std::string_view fault_in_word(const Setting& setting, const std::string& text) {
    if (sys::words(text) != sys::Strings{text}) return "must be a single word";
    if (setting.name.starts_with("git_") && !GitRemote::parse(text))
        return "must be an SSH URL, like git@example.org:lab/tool.git";
    if (setting.name == "locked" && !is_scalar(text)) return "is not a setting with a single value";
    if (setting.name == "enabled_agents" && sys::includes(text, '/'))
        return "must be a profile's name, not a path";
    return {};
}

// A profile's paths in the home directory become absolute where a variable moves the agent's directory.
std::string as_written(const Setting& setting, const std::string& text) {
    return setting.type == Type::home_paths && text.starts_with('/') ? text.substr(1) : text;
}

// What is wrong with the entry, or nothing.
std::string_view fault_in(const Setting& setting, const std::string& text) {
    const bool is_path = setting.type == Type::paths || setting.type == Type::home_paths;
    if (sys::includes(text, '\0')) return "holds a NUL byte";
    if (is_path && sys::includes(text, '*')) return "is a pattern; name each path in full";
    const bool leads_out = text.starts_with('/') || sys::contains(sys::components(text), "..");
    const auto fault_if = [](bool is_wrong, std::string_view fault) { return is_wrong ? fault : ""; };
    switch (setting.type) {
    case Type::home_paths:
        return fault_if(text.empty() || leads_out, "must name something inside the home directory");
    case Type::project_patterns:
        return fault_if(sys::components(text).empty() || leads_out,
                        "must name something inside the project, relative to it");
    case Type::paths_or_patterns:
        return fault_if(!text.starts_with('/') && (leads_out || !is_pattern(text)),
                        "must be an absolute path, start with ~, or be a pattern of files in the project");
    case Type::paths:
    case Type::patterns: return fault_if(!text.starts_with('/'), "must be an absolute path, or start with ~");
    case Type::assignments:
        return fault_if(!sys::includes(text, '=') || !sys::is_variable_name(sys::before(text, '=')),
                        "must have the form NAME=VALUE");
    default: return fault_in_word(setting, text);
    }
}

} // namespace

Policy::Policy() {
    for (const auto& setting : settings) {
        Values& values = values_[std::string(setting.name)];
        for (auto& text : sys::words(setting.defaults)) values.push_back({std::move(text), "", false});
        if (values.empty() && !setting.is_list()) values.emplace_back();
    }
}

const Values& Policy::list(Key key) const { return values_.find(key.name)->second; }

Values& Policy::list(Key key) { return values_.find(key.name)->second; }

sys::Strings Policy::texts(Key key) const {
    sys::Strings texts;
    for (const auto& value : list(key)) texts.push_back(value.text);
    return texts;
}

const Credential* Policy::credential_in(const std::string& variable) const {
    const auto found = std::ranges::find_if(
        credentials, [&](const auto& it) { return sys::contains(it.variables, variable); });
    return found == credentials.end() ? nullptr : &*found;
}

void Policy::drop_defaults_except(const sys::Strings& kept) {
    const Policy defaults;
    for (const auto& setting : settings)
        if (!sys::contains(kept, setting.name) && texts(setting) == defaults.texts(setting) &&
            std::ranges::none_of(list(setting), &Value::admin))
            values_.erase(std::string(setting.name));
}

void Policy::validate() {
    for (const auto& credential : credentials) check_credential(credential);
    values_.merge(Policy().values_);
    for (const auto& [name, values] : values_) {
        const Setting* setting = find_setting(name);
        if (setting == nullptr)
            sys::fail("the setting \"", name, "\" is unknown here; upgrade agent-sandbox");
        if (setting->is_list())
            for (const auto& value : values) check_entry(*setting, as_written(*setting, value.text));
        else if (values.size() != 1 || check_scalar(*setting, values[0].text) != values[0].text)
            sys::fail(name, " has a malformed value");
    }
}

void check_entry(const Setting& setting, const std::string& text) {
    if (const auto fault = fault_in(setting, text); !fault.empty())
        sys::fail(setting.name, ": \"", sys::printable(text), "\" ", fault);
    if (setting.name.starts_with("network_blocklist")) parse_network_rule(text);
}

Reason Reason::for_entry(std::string_view entry) const {
    return Reason(sys::cat(entry, " in ", text), source);
}

Reason reason_of(Key key, const Value& value) {
    if (value.is_default()) return Reason(sys::cat(key.name, " (default)"), Reason::Source::default_value);
    return Reason(sys::cat(key.name, " (", value.origin, ")"), Reason::Source::config);
}

} // namespace policy
