#include "policy/network/network_rules.hpp"

#include "sys/error.hpp"

namespace policy {
namespace {

using Kind = NetworkRule::Kind;

struct BuiltIn {
    std::string_view what, rules;
};

// clang-format off
constexpr auto built_in_blocks = std::to_array<BuiltIn>({
    {"the host's loopback", "127.0.0.0/8 0.0.0.0/8 ::1 ::"},
    {"link-local addresses", "169.254.0.0/16 fe80::/10 fd00:ec2::254"},
    {"mail", "24 25 465 587 2525 api.mailgun.net api.eu.mailgun.net api.sendgrid.com api.postmarkapp.com api.resend.com "
             "api.mailjet.com api.brevo.com api.sparkpost.com mandrillapp.com email.*.amazonaws.com"},
    {"webhooks", "hooks.slack.com *.webhook.office.com hooks.zapier.com maker.ifttt.com webhook.site *.m.pipedream.net"},
    {"paste and file-drop sites", "pastebin.com paste.ee paste.rs dpaste.com dpaste.org hastebin.com termbin.com ix.io sprunge.us "
                                  "transfer.sh 0x0.st file.io bashupload.com temp.sh catbox.moe *.catbox.moe gofile.io *.gofile.io"},
    {"encrypted DNS", "853 dns.google cloudflare-dns.com *.cloudflare-dns.com one.one.one.one dns.quad9.net doh.opendns.com "
                      "dns.nextdns.io dns.adguard-dns.com 1.1.1.1:443 1.0.0.1:443 8.8.8.8:443 8.8.4.4:443 9.9.9.9:443"},
    {"telnet, finger, ident and r-services", "23 79 113 512 513 514"},
});
// clang-format on

std::string range_key(const sys::IpAddress& address, unsigned bits) {
    return sys::cat("/", bits, "/", address.masked(bits).raw());
}

// The more specific rule ranks higher. Of two that are equally specific, the block does.
auto rank(const NetworkRule* rule) {
    const size_t literal = rule->name.size() - static_cast<size_t>(std::ranges::count(rule->name, '*'));
    return std::tuple(rule->kind == Kind::name, rule->kind == Kind::glob, literal, rule->bits,
                      rule->port != 0, !rule->exception);
}

// The name and the address are checked separately, and a block on either wins. A rule for any host (*) counts
// only if no rule matches the name or the address.
const NetworkRule* decide(const std::vector<const NetworkRule*>& rules, const auto& counts) {
    const NetworkRule* by_name = nullptr;
    const NetworkRule* by_range = nullptr;
    for (const NetworkRule* rule : rules) {
        const NetworkRule*& best = rule->kind == Kind::range ? by_range : by_name;
        if (counts(*rule) && (best == nullptr || rank(rule) > rank(best))) best = rule;
    }
    if (by_range != nullptr && !by_range->exception) return by_range;
    if (by_name == nullptr || by_name->exception || (by_name->kind == Kind::any && by_range != nullptr))
        return nullptr;
    return by_name;
}

// The admin's rules are first applied alone, so that no exception of the user's lifts them. Rules that name a
// port are also applied alone, so that an exception for a whole host does not lift them.
const NetworkRule* first_block(const std::vector<const NetworkRule*>& rules, bool only_ports) {
    for (const bool only_admin : {true, false})
        for (const bool ports : {only_ports, true})
            if (const NetworkRule* rule = decide(rules, [&](const NetworkRule& it) {
                    return (it.admin || !only_admin) && (it.port != 0 || !ports);
                }))
                return rule;
    return nullptr;
}

} // namespace

Destination Destination::of(const std::string& host, std::uint16_t port) {
    const auto address = sys::IpAddress::parse(host);
    return {address ? "" : plain_name(host), address, port};
}

std::string Destination::text() const {
    if (name.empty()) return address ? sys::IpEndpoint{*address, port}.text() : "";
    return sys::cat(name, port == 0 ? "" : sys::cat(":", port), address ? " at " + address->text() : "");
}

NetworkRules::NetworkRules(const Policy& policy) : asks_(policy.flag("network_ask")) {
    for (const auto& [what, rules] : built_in_blocks)
        for (const auto& text : sys::words(rules))
            add(text, false, false, Reason(sys::cat("the built-in rule for ", what)));
    for (const auto& [key, exception] :
         {std::pair{Key("network_blocklist"), false}, {Key("network_blocklist_except"), true}})
        for (const auto& value : policy.list(key))
            if (!exception || !has_url_path(value.text))
                add(value.text, exception, value.admin, reason_of(key, value), value.origin != live_origin);
}

void NetworkRules::add(const std::string& text, bool exception, bool admin, const Reason& origin,
                       bool opens_own_hosts) {
    for (NetworkRule rule : parse_network_rule(text)) {
        rule.exception = exception;
        rule.admin = admin;
        rule.opens_own_hosts = opens_own_hosts;
        rule.reason = origin.for_entry(text);
        if (rule.kind == Kind::range) range_sizes_.insert(rule.bits);
        if (rule.kind == Kind::glob &&
            (!rule.name.starts_with("*.") || rule.name.find_first_of("*?", 1) != std::string::npos))
            odd_globs_.insert(rule.name);
        rules_[rule.kind == Kind::range ? range_key(rule.address, rule.bits) : rule.name].emplace(rule.port,
                                                                                                  rule);
    }
}

NetworkRules::Matches NetworkRules::matching(const Destination& destination, bool every_port) const {
    sys::Strings keys{"*"};
    if (const std::string& name = destination.name; !name.empty()) {
        if (!name.starts_with('/')) keys.push_back(name);
        for (size_t dot = 0; (dot = name.find('.', dot)) != std::string::npos; ++dot)
            keys.push_back("*" + name.substr(dot));
        std::ranges::copy_if(odd_globs_, std::back_inserter(keys),
                             [&](const std::string& glob) { return sys::glob_matches(glob, name); });
    }
    for (const unsigned bits : range_sizes_)
        if (destination.address && bits <= destination.bits &&
            (bits >= v4_offset || !destination.address->is_v4()))
            keys.push_back(range_key(*destination.address, bits));

    Matches matches;
    const auto take = [&](const auto& range) {
        std::for_each(range.first, range.second, [&](const auto& item) { matches.push_back(&item.second); });
    };
    for (const auto& key : keys) {
        const auto found = rules_.find(key);
        if (found == rules_.end()) continue;
        take(every_port ? std::pair(found->second.begin(), found->second.end())
                        : found->second.equal_range(0));
        if (destination.port != 0) take(found->second.equal_range(destination.port));
    }
    return matches;
}

std::vector<const NetworkRule*> NetworkRules::all() const {
    Matches rules;
    for (const auto& host : rules_)
        for (const auto& port : host.second) rules.push_back(&port.second);
    return rules;
}

const NetworkRule* NetworkRules::blocker(const Destination& destination) const {
    return first_block(matching(destination), false);
}

const NetworkRule* NetworkRules::port_blocker(const Destination& destination) const {
    return first_block(matching(destination), true);
}

bool NetworkRules::asks_for(const Destination& destination) const {
    const NetworkRule* rule = asks_ ? blocker(destination) : nullptr;
    return rule != nullptr && rule->kind == Kind::any && !rule->admin && port_blocker(destination) == nullptr;
}

bool NetworkRules::names_server(const Destination& destination) const {
    return std::ranges::any_of(matching(destination), [](const NetworkRule* rule) {
        const bool by_address = rule->kind == Kind::range &&
                                (rule->port != 0 || (rule->bits == all_bits && !rule->address.is_loopback()));
        return rule->exception && ((rule->kind == Kind::name && rule->opens_own_hosts) || by_address);
    });
}

const NetworkRule* NetworkRules::lookup_blocker(const std::string& name) const {
    const NetworkRule* rule = blocker({name, std::nullopt, 0});
    const auto opens_port = [&](const NetworkRule* other) {
        return other->exception && blocker({name, std::nullopt, other->port}) == nullptr;
    };
    return rule == nullptr || std::ranges::any_of(matching({name, std::nullopt, 0}, true), opens_port)
               ? nullptr
               : rule;
}

} // namespace policy
