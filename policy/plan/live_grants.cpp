#include "policy/plan/live_grants.hpp"

#include "host/paths.hpp"
#include "policy/model/git_remote.hpp"
#include "policy/model/host_sets.hpp"
#include "policy/model/secret_stores.hpp"
#include "policy/network/network_rules.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <climits>

namespace policy {
namespace {

constexpr size_t max_host_size = 260;

// Whether RULE is about the host that ENTRY names, and about its port if it has one.
bool falls_under(const std::string& rule, const std::string& entry) {
    const auto [host, port] = sys::host_and_port(entry);
    const auto [other_host, other_port] = sys::host_and_port(rule);
    return host == plain_name(other_host) && (!port || port == other_port);
}

void erase_live(Values& rules, const std::string& entry) {
    std::erase_if(rules, [&](const Value& it) { return it.is_live() && falls_under(it.text, entry); });
}

void add_live(Values& values, const std::string& text, const char* origin = live_origin) {
    const Value value{text, origin};
    if (!sys::contains(values, value)) values.push_back(value);
}

// The first of the target's hosts that the rules block.
std::optional<Explanation> first_blocked(const Rules& rules, const Target& target) {
    for (const auto& entry : expand_host_set(target.text))
        if (auto explanation = explain_host(rules, sys::replace_all(entry, "*", "any"));
            explanation.verdict == "blocked")
            return explanation;
    return std::nullopt;
}

[[noreturn]] void refuse(const Target& target, std::string_view rule) {
    sys::fail(target.describe(), " cannot be granted: it falls under ", rule);
}

void check_restrictions(const Rules& rules, const Target& target) {
    for (const bool hidden : {true, !target.write})
        if (const Restriction* rule = restriction_on(rules, target.text, hidden))
            refuse(target, rule->reason);
    if (host::is_reserved(target.text)) refuse(target, "the built-in rule that the sandbox has its own");
    if (target.text == rules.home)
        refuse(target, reason_of("home_access", rules.policy.value("home_access")));
}

// The well-known stores, and what is named like one at the top of the directory.
sys::Strings secrets_in(const std::string& path, const sys::Strings& names, const Rules& rules,
                        const host::Host& host) {
    std::set<std::string> found;
    for (const auto& name : sys::words(secret_stores))
        for (const auto& base : {rules.home, path})
            if (const host::Route store = host.try_resolve(sys::under(base, name));
                store.exists() && (sys::within(store.path, path) || sys::within(path, store.path)))
                found.insert(store.path);
    for (const auto& pattern :
         sys::words(".env .env.* id_rsa id_ecdsa id_ed25519 *.pem *.key *.keytab *credentials* *secret*")) {
        if (sys::glob_matches(pattern, sys::leaf(path), true)) found.insert(path);
        for (const auto& name : names)
            if (sys::glob_matches(pattern, name, true)) found.insert(sys::under(path, name));
    }
    std::erase_if(found, [&](const std::string& it) { return restriction_on(rules, it, true) != nullptr; });
    return {found.begin(), found.end()};
}

} // namespace

std::string Target::describe() const {
    if (is_repository)
        return sys::cat("the use of your SSH keys to ", write ? "push to " : "fetch from ", text);
    if (is_host) return (text.starts_with('@') ? "access to the hosts of " : "access to the host ") + text;
    return sys::cat(write ? "write" : "read", " access to ", text);
}

bool Target::covers(const Target& other) const {
    if (text == other.text) return true;
    return is_host && other.is_host &&
           std::ranges::any_of(expand_host_set(text),
                               [&](const std::string& entry) { return falls_under(other.text, entry); });
}

Key Target::key() const {
    if (is_host) return "network_blocklist_except";
    if (is_repository) return write ? Key("git_push_urls") : Key("git_fetch_urls");
    return write ? Key("extra_writable_paths") : Key("readonly_mounts");
}

Target host_target(const std::string& text) {
    if (text.starts_with('@') && !expand_host_set(text).empty()) return {true, sys::lower(text)};
    const auto [host, port] = sys::host_and_port(text);
    const Destination destination = Destination::of(host, port.value_or(0));
    if (text.size() > max_host_size ||
        (!destination.address && (destination.name.empty() || !sys::is_made_of(destination.name, ".-") ||
                                  sys::to_number(destination.name))))
        sys::fail("\"", text.substr(0, max_host_size), "\" is not HOST, HOST:PORT or the name of a set");
    Target target{true, destination.address && !port ? destination.address->text() : destination.text()};
    parse_network_rule(target.text);
    if (!port &&
        (destination.name == "localhost" || (destination.address && destination.address->is_loopback())))
        sys::fail("the sandbox has its own loopback, so name a port, as in localhost:8080");
    return target;
}

Target repository_target(const std::string& url, bool write) {
    const auto remote = GitRemote::parse(url);
    if (!remote) sys::fail("\"", url.substr(0, max_host_size), "\" is not a plain SSH URL");
    return {.text = remote->url(), .write = write, .is_repository = true};
}

Target path_target(const host::Route& route, bool write) {
    Target target{false, route.path, write};
    if (!sys::is_utf8(route.path) || sys::includes(route.path, '*') || route.path.size() >= PATH_MAX)
        sys::fail("a config file cannot name that path; ask for a directory above it");
    for (const auto& link : route.links) target.links[link.path] = link.target;
    return target;
}

bool is_granted(const Rules& rules, const Target& target) {
    if (target.is_host) return !first_blocked(rules, target);
    if (target.is_repository)
        return is_listed(rules.policy, GitRemote::parse(target.text).value_or(GitRemote{}), target.write);
    return sys::is_one_of(explain_path(rules, target.text).verdict,
                          target.write ? "writable held device" : "writable held device read-only copy");
}

void grant_host(Session& session, Rules& rules, const Target& target) {
    Rules changed = rules;
    Policy policy = session.policy;
    for (const auto& entry : expand_host_set(target.text))
        for (Policy* each : {&policy, &changed.policy}) {
            erase_live(each->list("network_blocklist"), entry);
            add_live(each->list("network_blocklist_except"), entry,
                     target.is_own_host ? live_own_host_origin : live_origin);
        }
    if (const auto blocked = first_blocked(changed, target))
        refuse(target, sys::cat(blocked->rule, blocked->line.empty() ? "" : "; name the port too"));
    changed.network.loopback = loopback_exceptions(policy);
    session.policy = std::move(policy);
    rules = std::move(changed);
}

void grant_repository(Session& session, Rules& rules, const Target& target) {
    if (const std::string rule = rule_against(session.policy, target.write); !rule.empty())
        refuse(target, rule);
    for (Policy* policy : {&session.policy, &rules.policy}) add_live(policy->list(target.key()), target.text);
}

// An exception in a config file stays, and gets a block for its own port, since a tie blocks.
void block_host(Policy& policy, const Target& target) {
    for (const auto& entry : expand_host_set(target.text)) {
        erase_live(policy.list("network_blocklist_except"), entry);
        add_live(policy.list("network_blocklist"), entry);
        for (const auto& exception : policy.texts("network_blocklist_except"))
            if (falls_under(exception, entry)) add_live(policy.list("network_blocklist"), exception);
    }
}

void deny_host(Session& session, Rules& rules, const Target& target) {
    if (rules.network.mode == Network::Mode::open)
        sys::fail(target.text, " cannot be denied: the network is open");
    block_host(session.policy, target);
    block_host(rules.policy, target);
}

Plan grant_path(Session& session, const Target& target, const host::Host& host, const PlanInputs& inputs) {
    const host::Route route = host.try_resolve(target.text);
    if (!route.links.empty())
        sys::fail(target.text, " is not granted: ", route.links[0].path,
                  " has become a link since it was shown");
    add_live(session.policy.list(target.key()), target.text);
    session.granted_links.insert(target.links.begin(), target.links.end());
    Plan plan = make_plan(session, host, host::this_installation(), inputs);
    const Rules rules = rules_of(session, host, plan);
    check_restrictions(rules, target);
    if (!route.exists())
        throw sys::Error(sys::cat(target.text, route.is_missing() ? " does not exist on " + host.name
                                                                  : " is out of your own reach"),
                         ENOENT);
    if (!is_granted(rules, target)) refuse(target, explain_path(rules, target.text).rule);
    return plan;
}

sys::Strings notes_on(const Target& target, const Rules& rules, const host::Host& host) {
    const std::string& path = target.text;
    const host::Route route = host.resolve(path);
    sys::Strings names;
    sys::Strings notes{
        route.is_file()
            ? "a file"
            : "a socket, pipe or device, through which the sandbox could talk to a program outside"};
    if (route.is_directory())
        notes[0] = sys::error_of([&] { names = host.list(path); }).empty()
                       ? sys::cat("a directory that holds ", sys::counted(names.size(), "name"),
                                  ", and all below it")
                       : "a directory that you cannot list";
    if (route.owner != host.account.uid) notes.emplace_back("it is not yours");
    if (const sys::Strings secrets = secrets_in(path, names, rules, host); !secrets.empty())
        notes.push_back("WARNING: this exposes logins or keys: " + sys::some_of(secrets));
    if (target.write && (may_run_outside(rules, path) || sys::contains(names, ".git")))
        notes.emplace_back("WARNING: what the sandbox writes there may later run outside it");
    sys::Strings restricted;
    for (const auto& rule : rules.restrictions)
        if (sys::within(rule.path, path) && (rule.hidden || target.write)) restricted.push_back(rule.path);
    if (!restricted.empty()) notes.push_back("these stay hidden or read-only: " + sys::some_of(restricted));
    return notes;
}

} // namespace policy
