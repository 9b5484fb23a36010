#include "policy/config/layer.hpp"

#include "policy/config/credentials.hpp"
#include "policy/model/host_sets.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <set>

namespace policy {
namespace {

// Removes a variable's name, with any braces, from the start of TEXT.
std::string_view take_name(std::string_view& text) {
    const bool braced = text.starts_with('{');
    if (braced) text.remove_prefix(1);
    const auto length =
        static_cast<size_t>(std::ranges::find_if_not(text, sys::is_name_character) - text.begin());
    const std::string_view name = text.substr(0, length);
    text.remove_prefix(length);
    if (!sys::is_variable_name(name) || (braced && !text.starts_with('}')))
        sys::fail("only $NAME and ${NAME} are expanded; write $$ for a dollar sign");
    if (braced) text.remove_prefix(1);
    return name;
}

std::string entry_of(const Setting& setting, const std::string& text, const Context& context) {
    std::string entry = text;
    if (setting.type == Type::assignments) {
        if (const size_t equals = text.find('='); equals != std::string::npos)
            entry = text.substr(0, equals + 1) + expand(text.substr(equals + 1), context, true);
    } else if (setting.type == Type::words) {
        entry = setting.name == "locked" ? sys::lower(sys::trim(text)) : std::string(sys::trim(text));
    } else {
        entry = sys::tidy(expand(text, context));
        if (setting.type == Type::home_paths && sys::within(entry, context.home))
            entry.erase(0, context.home.size() + 1);
    }
    check_entry(setting, entry);
    return entry;
}

// A policy holds the hosts and not the set's name, so a job keeps those that its launch had.
Values with_host_sets_expanded(const Values& rules) {
    Values expanded;
    for (const auto& rule : rules)
        for (auto& host : sys::with_context(
                 rule.origin, [&] { return expand_host_set(std::string(sys::trim(rule.text))); }))
            expanded.push_back({std::move(host), rule.origin});
    return expanded;
}

Values values_of(const Assignment& assignment, const Context& context) {
    const Setting& setting = *assignment.setting;
    const bool lists_hosts = setting.is_list() && setting.name.starts_with("network_");
    Values values = lists_hosts ? with_host_sets_expanded(assignment.values) : assignment.values;
    for (auto& value : values) {
        value.text = sys::with_context(value.origin, [&] {
            return setting.is_list() ? entry_of(setting, value.text, context)
                                     : check_scalar(setting, expand(value.text, context, true));
        });
        value.admin = context.author == Author::admin;
    }
    return values;
}

// An entry that is named again stays once, with its later origin.
void add_entries(Values& list, const Values& more) {
    sys::append(list, more);
    std::set<std::string> seen;
    std::ranges::reverse(list);
    std::erase_if(list, [&](const Value& value) { return !seen.insert(value.text).second; });
    std::ranges::reverse(list);
}

} // namespace

std::string plain_text(std::string_view text, const std::string& file) {
    if (text.size() > max_config_size)
        sys::fail(file, " is larger than the limit of ", max_config_size, " bytes");
    if (sys::includes(text, '\0')) sys::fail(file, " is not UTF-8 text; save it as UTF-8");
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    return sys::replace_all(sys::replace_all(text, "\r\n", "\n"), "\r", "\n");
}

std::string expand(std::string_view text, const Context& context, bool unset_ok) {
    std::string result;
    if (text == "~" || text.starts_with("~/")) {
        result = context.home;
        text.remove_prefix(1);
    }
    for (size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
        result += text.substr(0, dollar);
        text.remove_prefix(dollar + 1);
        if (text.starts_with('$')) {
            result += '$';
            text.remove_prefix(1);
            continue;
        }
        const std::string_view name = take_name(text);
        const std::string value = sys::lookup(context.variables, name);
        if (value.empty() && context.author == Author::admin)
            sys::fail("$", name, " cannot be used here: the admin file knows only ~, $HOME and $USER");
        if (value.empty() && !unset_ok) sys::fail("$", name, " is not set; set it, or write the path out");
        result += value;
    }
    return result.append(text);
}

void merge(Policy& policy, const Layer& layer, const Context& context, sys::Strings& warnings) {
    if (context.author == Author::admin && !layer.unknown.empty()) sys::fail(layer.unknown.front());
    if (layer.agent && context.author != Author::profile)
        sys::fail(layer.agent_origin, ": there is no [agent] section here; it belongs in an agent profile");
    if (layer.channel && context.author != Author::user)
        sys::fail(layer.channel->origin,
                  ": there is no [channel] section here; it belongs in a user's config");
    sys::append(warnings, layer.unknown);
    std::set<const Setting*> seen;
    for (const auto& assignment : layer.assignments) {
        const Setting& setting = *assignment.setting;
        if (setting.rule == Rule::profile && context.author != Author::profile)
            sys::fail(assignment.origin, ": ", setting.name, " belongs in an agent profile");
        if (setting.rule == Rule::admin_only && context.author != Author::admin) {
            if (!assignment.values.empty())
                warnings.push_back(sys::cat(assignment.origin, ": ", setting.name,
                                            " counts only in the admin file, and is ignored"));
            continue;
        }
        const bool first = seen.insert(&setting).second;
        Values& values = policy.list(setting);
        if (!setting.is_list() || assignment.replace || (setting.always_replaces() && first)) values.clear();
        add_entries(values, values_of(assignment, context));
    }
    for (const auto& section : layer.credentials) add_credential(policy, section, context);
}

} // namespace policy
