#include "policy/network/network.hpp"

#include "policy/network/network_rules.hpp"
#include "sys/error.hpp"

namespace policy {
namespace {

using Mode = Network::Mode;
using Capture = Network::Capture;
using NamedMode = std::pair<Mode, std::string_view>;

// From the most open to the strictest.
constexpr auto modes = std::to_array<NamedMode>({{Mode::open, "open"},
                                                 {Mode::filtered, "filtered"},
                                                 {Mode::proxied, "proxied"},
                                                 {Mode::isolated, "isolated"}});

std::optional<Capture> capture_for(Mode mode, const Captures& captures) {
    if (mode == Mode::open) return Capture::none;
    if (captures.own_namespace && (mode != Mode::filtered || captures.tproxy)) return Capture::own_namespace;
    if (captures.empty_namespace && mode == Mode::isolated) return Capture::own_namespace;
    if (captures.cgroup) return Capture::cgroup;
    return captures.notification ? std::optional(Capture::notification) : std::nullopt;
}

bool has_admin_rule(const Policy& policy) {
    const Value& mode = policy.value("network_filter_mode");
    return (mode.admin && mode.text != "open") ||
           std::ranges::any_of(policy.list("network_blocklist"), &Value::admin);
}

// Falling back to "open" counts only if a config file asks for it, and where the admin has a rule, only if
// the admin's does. Tickets of the first release hold "open" as their default.
std::string fallback_of(const Policy& policy) {
    const Value& fallback = policy.value("network_filter_fallback");
    return fallback.text == "open" && (fallback.is_default() || (has_admin_rule(policy) && !fallback.admin))
               ? "stricter"
               : fallback.text;
}

Network choose_mode(const Policy& policy, const Captures& captures, sys::Strings& warnings) {
    const Value& wanted = policy.value("network_filter_mode");
    const std::string fallback = fallback_of(policy);
    const auto first =
        static_cast<size_t>(std::ranges::find(modes, wanted.text, &NamedMode::second) - modes.begin());
    const std::string problem =
        sys::cat(reason_of("network_filter_mode", wanted), " is \"", wanted.text,
                 "\", which cannot be enforced here: it needs a network namespace",
                 wanted.text == "filtered" ? " with nftables" : "", ", or seccomp notification");

    for (size_t mode = first; mode < modes.size(); mode = fallback == "open" ? mode - 1 : mode + 1) {
        if (const auto capture = capture_for(modes.at(mode).first, captures)) {
            Network network{modes.at(mode).first, *capture, {}};
            if (mode != first)
                network.unenforced = warnings.emplace_back(
                    sys::cat(problem, "; the network is ", network.mode_name(), " instead"));
            return network;
        }
        if (fallback == "strict") break;
    }
    sys::fail(problem, "; to run with a more open network, ",
              has_admin_rule(policy) ? "the admin must set" : "set", R"( network_filter_fallback = "open")");
}

void check_open_network(const Policy& policy, sys::Strings& warnings) {
    const Values& rules = policy.list("network_blocklist");
    if (rules.empty()) return;
    const Value& rule = *std::ranges::max_element(rules, {}, &Value::admin);
    const std::string message =
        sys::cat(reason_of("network_blocklist", rule), " cannot be enforced: the network is open");
    if (rule.admin && fallback_of(policy) != "open")
        sys::fail(message, R"(; set network_filter_mode = "filtered")");
    warnings.push_back(message);
}

// Returns those that let in a server on the host's loopback.
sys::Strings check_exceptions(const Policy& policy, sys::Strings& warnings) {
    sys::Strings loopback;
    Values exceptions = policy.list("network_blocklist_except");
    std::erase_if(exceptions, [](const Value& value) { return has_url_path(value.text); });
    if (exceptions.empty()) return loopback;
    const NetworkRules rules(policy);
    for (const auto& value : exceptions) {
        const auto warn = [&](const std::string& why) {
            warnings.push_back(sys::cat(value.text, " in ", reason_of("network_blocklist_except", value),
                                        " has no effect: ", why));
        };
        for (const auto& rule : parse_network_rule(value.text)) {
            const bool is_range = rule.kind == NetworkRule::Kind::range;
            const NetworkRule* block =
                rules.blocker({rule.name, is_range ? std::optional(rule.address) : std::nullopt, rule.port});
            if (block != nullptr && (block->admin || (block->name == rule.name && block->bits == rule.bits &&
                                                      block->port == rule.port))) {
                warn(sys::cat(block->reason, block->admin ? " is the admin's"
                                                          : " is as specific, and a tie blocks; add a port"));
                break;
            }
            if (!is_range || !rule.address.is_loopback() || rule.address.is_unspecified()) continue;
            if (rule.port == 0 || rule.bits != 128) {
                warn("the sandbox has its own loopback, so name one address and port, as in localhost:8080");
                break;
            }
            loopback.push_back(sys::IpEndpoint{rule.address, rule.port}.text());
        }
    }
    return loopback;
}

} // namespace

std::string Network::mode_name() const {
    return std::string(std::ranges::find(modes, mode, &NamedMode::first)->second);
}

Network plan_network(const Policy& policy, const Captures& captures, sys::Strings& warnings) {
    Network network = choose_mode(policy, captures, warnings);
    if (network.mode == Mode::open) check_open_network(policy, warnings);
    if (network.mode == Mode::filtered || network.mode == Mode::proxied)
        network.loopback = check_exceptions(policy, warnings);
    return network;
}

sys::Strings loopback_exceptions(const Policy& policy) {
    sys::Strings warnings;
    return check_exceptions(policy, warnings);
}

sys::Environment network_variables(const Policy& policy, const Network& network) {
    sys::Environment variables;
    if (network.mode == Mode::open) return variables;
    if (network.capture == Capture::notification) variables["RES_OPTIONS"] = "use-vc"; // UDP is not captured
    // Where a site has a proxy, often only that can look up names.
    const bool proxies = network.mode == Mode::proxied ||
                         (network.mode == Mode::filtered && !policy.text("network_upstream_proxy").empty());
    const auto set = [&](const char* lower, const char* upper, const std::string& value) {
        variables[lower] = variables[upper] = proxies ? value : "";
    };
    const std::string gateway = sys::cat("127.0.0.1:", proxy_port);
    set("http_proxy", "HTTP_PROXY", "http://" + gateway);
    set("https_proxy", "HTTPS_PROXY", "http://" + gateway);
    set("all_proxy", "ALL_PROXY", "socks5h://" + gateway);
    set("no_proxy", "NO_PROXY", "localhost,127.0.0.1,::1");
    return variables;
}

void forget_proxy_password(Policy& policy) {
    std::string& url = policy.list("network_upstream_proxy").at(0).text;
    url.erase(0, url.rfind('@') + 1);
}

} // namespace policy
