#include "policy/model/variable_rules.hpp"

#include "policy/model/secret_shapes.hpp"

namespace policy {
namespace {

// WORDS are those of the name.
bool matches(const std::string& pattern, const std::string& name, const sys::Strings& words) {
    const std::string stem = pattern.substr(0, pattern.rfind('/'));
    if (pattern.ends_with("/w"))
        return std::ranges::any_of(words,
                                   [&](const auto& word) { return sys::glob_matches(stem, word, true); });
    return pattern.ends_with("/i") ? sys::glob_matches(stem, name, true) : sys::glob_matches(pattern, name);
}

} // namespace

VariableRule rule_for_variable(const Policy& policy, const std::string& name,
                               std::optional<std::string_view> value) {
    if (name == ticket_variable || name == "SLURM_JWT" || name.starts_with("SLURM_SACK_"))
        return {true, "the built-in rule for Slurm's keys and config", true};
    if (name.starts_with(job_variable)) return {};

    VariableRule rule;
    if (value && holds_secret(*value))
        rule = {true, "the built-in rule for values that hold a password or token", false, true};
    const auto block = [&](Key key, const Value& entry) {
        if (!rule.admin) rule = {true, reason_of(key, entry).for_entry(entry.text), entry.admin};
    };
    const sys::Strings words = value && is_switch(*value) ? sys::Strings{} : secret_bearing_words(name);
    for (const auto& entry : policy.list("blocked_env_patterns"))
        if (matches(entry.text, name, words)) block("blocked_env_patterns", entry);
    for (const auto& entry : policy.list("blocked_env_vars"))
        if (entry.text == name) block("blocked_env_vars", entry);
    for (const auto& entry : policy.list("allowed_env_vars"))
        if (entry.text == name && rule.blocked && (entry.admin || !rule.admin))
            return {false, reason_of("allowed_env_vars", entry), entry.admin, false, true};
    return rule;
}

} // namespace policy
