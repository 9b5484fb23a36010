#include "policy/plan/explain.hpp"

#include "policy/config/render.hpp"
#include "policy/model/api_keys.hpp"
#include "policy/model/secret_stores.hpp"
#include "policy/model/variable_rules.hpp"
#include "policy/network/closed_hosts.hpp"
#include "policy/network/network_rules.hpp"
#include "sys/error.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;

std::string how_to_lift(const Reason& reason, bool admin) {
    if (reason.source == Reason::Source::built_in) return "no setting changes this";
    if (admin) return "only the admin can change this";

    if (reason.source == Reason::Source::default_value)
        return "to change this, replace the list in your config without that entry";
    return "to change this, remove that entry";
}

std::string line_for(Key key, const std::string& entry) {
    return sys::cat(key.name, " = [", toml_string(sys::replace_all(entry, "$", "$$")), "]");
}

// The line gets a file of its own, since one that exists may have the key already, or end in a section.
void advise(Explanation& explanation, const Rules& rules, std::string_view goal, Key key,
            const std::string& entry) {
    constexpr size_t longest = 100;
    std::string name = sys::cat(key.name, "-", entry.substr(entry.size() - std::min(entry.size(), longest)));
    std::ranges::replace_if(name, [](char c) { return !sys::is_name_character(c); }, '-');
    explanation.file =
        sys::cat(rules.config_directory, "/conf.d/", sys::replace_all(name, "--", "-"), ".toml");
    explanation.advice =
        sys::cat("to ", goal, ", add this to ", explanation.file, " outside the sandbox, and launch again");
    explanation.line = line_for(key, entry);
    if (sys::is_one_of(key.name, "devices allowed_env_vars")) return;
    explanation.request =
        sys::cat("agent-sandbox request ",
                 key.name.ends_with("writable") || key.name == "extra_writable_paths" ? "--write " : "",
                 "--why REASON ", sys::shell_quote(explanation.target));
}

void advise_path(Explanation& explanation, const Rules& rules, bool writable) {
    const std::string& path = explanation.target;
    const bool in_home = sys::within(path, rules.home);
    const std::string entry = in_home ? path.substr(rules.home.size() + 1) : path;
    const Key write_key = in_home ? Key("home_writable") : Key("extra_writable_paths");
    if (const std::string store = secret_store_at(path, rules.home); !store.empty()) {
        explanation.advice = sys::within(path, store)
                                 ? "it holds logins or keys, so do not grant it; the setting `credentials` "
                                   "lets a sandbox use a key without seeing it"
                                 : sys::cat("a grant would expose logins or keys, such as ", store,
                                            "; ask about the part that you need");
    } else if (!sys::is_utf8(entry) || sys::includes(entry, '*')) {
        explanation.advice = "a config file cannot name this path; ask about a directory above it";
    } else if (!writable) {
        advise(explanation, rules, "make it readable",
               in_home ? Key("home_readonly") : Key("readonly_mounts"), entry);
        if (!may_run_outside(rules, path) && restriction_on(rules, path, false) == nullptr)
            explanation.write_line = line_for(write_key, entry);
    } else if (may_run_outside(rules, path)) {
        explanation.advice = "what is there may run outside the sandbox, so change it outside";
    } else {
        advise(explanation, rules, "make it writable", write_key, entry);
    }
}

void advise_grant(Explanation& explanation, const Rules& rules, bool writable) {
    const std::string& path = explanation.target;
    if (const Restriction* rule = writable ? restriction_on(rules, path, false) : nullptr) {
        explanation.rule = rule->reason;
        explanation.advice = how_to_lift(rule->reason, rule->admin);
    } else if (sys::within(path, "/dev") && !sys::within(path, "/dev/shm") && path != "/dev") {
        const Values& vetoes = rules.policy.list("devices_blacklist");
        const auto veto = std::ranges::find_if(vetoes, [&](const Value& value) {
            return sys::glob_matches(value.text, path) || sys::glob_matches(value.text + "/*", path);
        });
        if (veto == vetoes.end()) {
            advise(explanation, rules, "use it", "devices", path);
            return;
        }
        explanation.rule = reason_of("devices_blacklist", *veto).for_entry(veto->text);
        explanation.advice = how_to_lift(explanation.rule, veto->admin);
    } else if (host::is_reserved(path)) {
        explanation.advice = "the sandbox has its own; ask about something in it";
    } else if (path == rules.home) {
        explanation.advice = "home_access decides about the home directory as a whole";
    } else {
        advise_path(explanation, rules, writable);
    }
}

} // namespace

const Restriction* restriction_on(const Rules& rules, const std::string& path, bool hidden) {
    const Restriction* found = nullptr;
    for (const auto& rule : rules.restrictions)
        if (rule.hidden == hidden && sys::within(path, rule.path) && (found == nullptr || rule.admin))
            found = &rule;
    return found;
}

bool may_run_outside(const Rules& rules, const std::string& path) {
    const auto holds_or_lies_in = [&](const std::string& it) {
        return sys::within(path, it) || sys::within(it, path);
    };
    return host::is_system_directory(path) || sys::within(path, "/opt") ||
           std::ranges::any_of(rules.toolchains, holds_or_lies_in) ||
           (path.starts_with(rules.home + "/.") && !path.starts_with(rules.home + "/.cache/"));
}

Rules rules_of(const Session& session, const host::Host& host, const Plan& plan) {
    Rules rules{
        session.policy,           plan.layout,  plan.restrictions, {}, host.resolve(session.home).path,
        session.config_directory, plan.network, plan.unenforced};
    for (const auto& path : session.toolchains.paths)
        rules.toolchains.push_back(host.resolve(path.text).path);
    for (const auto& login : plan.injection.logins) rules.masked_logins.push_back(login.file);
    rules.readable = plan.injection.readable;
    // Those that are missing have no mount.
    for (const auto& [path, gets_copy] : plan.protected_paths)
        if (const Mount* mount = plan.layout.mount_of(path);
            mount != nullptr && mount->kind == Kind::writable)
            rules.layout.mounts.push_back({Kind::held, path, "", Reason("protected_paths")});
    forget_proxy_password(rules.policy);
    // Values may be secrets that were expanded from blocked variables and then refused.
    for (auto& value : rules.policy.list("sandbox_env")) value.text.erase(value.text.find('=') + 1);
    for (auto& credential : rules.policy.credentials)
        if (credential.source == Credential::Source::command) credential.from = "...";
    for (auto& mount : rules.layout.mounts) (mount.kind == Kind::text ? mount.source : mount.content).clear();
    for (const auto& [name, value] : plan.variables.set) rules.set_variables.push_back(name);
    return rules;
}

Explanation explain_path(const Rules& rules, const std::string& path) {
    if (const Restriction* rule = restriction_on(rules, path, true))
        return {path, "blocked", "the sandbox cannot see what is there", rule->reason,
                how_to_lift(rule->reason, rule->admin)};
    if (rules.readable.contains(path))
        return {path, "copy", "the sandbox can read its secrets", Reason(rules.readable.at(path))};
    if (sys::contains(rules.masked_logins, path))
        return {path, "copy", "the sandbox has placeholders for the login in it, which the gateway swaps",
                reason_of("logins", rules.policy.value("logins"))};
    const Mount* mount = rules.layout.mount_of(path);
    Explanation explanation{path, "absent", "the sandbox cannot see it",
                            mount != nullptr ? mount->reason : "nothing grants it"};
    const auto verdict = [&](const char* word, const char* meaning) {
        std::tie(explanation.verdict, explanation.meaning) = std::pair(word, meaning);
    };
    switch (mount != nullptr ? mount->kind : Kind::sealed) {
    case Kind::writable: verdict("writable", "changes are real and stay"); break;
    case Kind::device: verdict("device", "the sandbox can use it"); break;
    case Kind::read_only:
        verdict("read-only", "the sandbox can read it, but not change it");
        advise_grant(explanation, rules, true);
        break;
    case Kind::scratch:
        verdict("scratch", "the sandbox cannot see the real one, and what it writes there is thrown away");
        advise_grant(explanation, rules, false);
        break;
    case Kind::lasting:
        verdict("private",
                "the sandbox cannot see the real one; what it writes there lasts for this project");
        advise_grant(explanation, rules, false);
        break;
    case Kind::held:
        verdict("held", "the sandbox can change it, but its changes wait for `agent-sandbox review`");
        break;
    case Kind::lasting_copy:
        verdict("copy", "the sandbox has a copy, and its changes last for this project");
        advise_grant(explanation, rules, true);
        break;
    case Kind::copy:
    case Kind::copy_over:
        verdict("copy", "the sandbox has a copy, and its changes are thrown away");
        advise_grant(explanation, rules, true);
        break;
    case Kind::sealed: advise_grant(explanation, rules, false); break;
    default: verdict("private", "the sandbox has its own version");
    }
    if (mount != nullptr && mount->filtered && mount->kind == Kind::text) {
        verdict("read-only", "the sandbox can read it as it was at the start, without its secrets");
        explanation.advice = how_to_lift(mount->reason, false);
    }
    return explanation;
}

Explanation explain_variable(const Rules& rules, const std::string& name,
                             std::optional<std::string_view> value) {
    const VariableRule rule = rule_for_variable(rules.policy, name, value);
    if (const Credential* credential = rules.policy.credential_in(name)) {
        if (!sys::contains(rules.set_variables, name))
            return {"$" + name, "blocked", "the network's mode leaves credentials out",
                    Reason(credential->name())};
        return {"$" + name, "placeholder",
                "the gateway puts the secret in its place in requests to " +
                    sys::join(credential->hosts, ", "),
                Reason(credential->name())};
    }
    if (rules.readable.contains("$" + name))
        return {"$" + name, "passed", "the sandbox can read this secret: " + rules.readable.at("$" + name),
                rule.reason};
    if (sys::contains(rules.set_variables, name)) {
        Reason reason = "agent-sandbox itself";
        for (const auto& entry : rules.policy.list("sandbox_env"))
            if (entry.text == name + "=") reason = reason_of("sandbox_env", entry);
        return {"$" + name, "set", "the sandbox gets a value of its own", reason};
    }
    if (!rule.blocked && find_api_key(name) != nullptr && rules.policy.text("logins") == "outside" &&
        rules.network.mode != Network::Mode::open)
        return {"$" + name, "placeholder",
                "if it is set at launch, the sandbox gets a placeholder, which the gateway swaps",
                reason_of("logins", rules.policy.value("logins"))};
    if (!rule.blocked)
        return {"$" + name, "passed", "the sandbox gets it if it is set at launch",
                rule.is_exempt ? rule.reason : "nothing blocks it"};
    Explanation explanation{"$" + name, "blocked", "it is removed from the environment", rule.reason,
                            how_to_lift(rule.reason, rule.admin)};
    if (!rule.admin) advise(explanation, rules, "let the sandbox read it", "allowed_env_vars", name);
    return explanation;
}

Explanation explain_host(const Rules& rules, const std::string& target) {
    constexpr std::uint16_t https_port = 443;
    const auto parts = sys::split_port(target);
    if (!parts) sys::fail("\"", target, "\" is not HOST or HOST:PORT");
    const Reason mode(sys::cat(reason_of("network_filter_mode", rules.policy.value("network_filter_mode")),
                               ": the network is ", rules.network.mode_name()));
    const Destination destination = Destination::of(parts->host == "localhost" ? "127.0.0.1" : parts->host,
                                                    parts->port.value_or(https_port));
    Explanation explanation{target, "blocked", "connections to it fail", mode};
    if (rules.network.mode == Network::Mode::isolated) return explanation;
    const NetworkRules engine(rules.policy);
    const NetworkRule* rule =
        rules.network.mode == Network::Mode::open ? nullptr : engine.blocker(destination);
    if (rule == nullptr && rules.network.mode != Network::Mode::open &&
        ClosedHosts(rules.network, {}).closes(destination, engine)) {
        explanation.rule = ClosedHosts::rule;
        advise(explanation, rules, "reach it", "network_blocklist_except", destination.text());
        return explanation;
    }
    if (rule == nullptr)
        return {target, "reachable",
                destination.address ? "no rule blocks it"
                                    : "no rule blocks the name; its addresses are judged too",
                mode};
    explanation.rule = rule->reason;
    const std::string exception = destination.text();
    Policy changed = rules.policy;
    changed.list("network_blocklist_except").push_back({exception, "", false});
    if (NetworkRules(changed).blocker(destination) == nullptr)
        advise(explanation, rules, "reach it", "network_blocklist_except", exception);
    else
        explanation.advice = how_to_lift(rule->reason, rule->admin);
    return explanation;
}

} // namespace policy
