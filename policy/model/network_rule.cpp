#include "policy/model/network_rule.hpp"

#include "sys/error.hpp"

namespace policy {
namespace {

using Kind = NetworkRule::Kind;

std::optional<NetworkRule> parse_range(const std::string& host) {
    const size_t slash = host.find('/');
    const auto address = sys::IpAddress::parse(host.substr(0, slash));
    if (!address) return std::nullopt;
    const unsigned offset = sys::includes(host, ':') ? 0 : v4_offset;
    const auto bits = slash == std::string::npos ? all_bits - offset : sys::to_number(host.substr(slash + 1));
    if (!bits || *bits > all_bits - offset) return std::nullopt;
    NetworkRule rule;
    rule.kind = Kind::range;
    rule.bits = static_cast<unsigned>(*bits) + offset;
    rule.address = address->masked(rule.bits);
    return rule;
}

std::optional<NetworkRule> parse_host(const std::string& host) {
    if (auto range = parse_range(host)) return range;

    // Such as 10.0.*, which no name would ever match.
    const bool numeric = host.find_first_not_of("0123456789.*?") == std::string::npos && host != "*";
    if (numeric || !sys::is_made_of(host, ".-*?") || host.starts_with('.') || sys::includes(host, ".."))
        return std::nullopt;
    NetworkRule rule;
    rule.name = host;
    if (host != "*") rule.kind = host.find_first_of("*?") == std::string::npos ? Kind::name : Kind::glob;
    return rule;
}

// A bare port gets its host, [V6]/BITS gets its bits into the brackets, and a path is left out.
std::string plain_form(const std::string& text) {
    if (sys::to_number(text)) return "*:" + text;
    if (has_url_path(text)) return sys::before(text, '/');
    const size_t close = text.find("]/");
    if (close == std::string::npos) return text;
    const std::string_view bits = sys::leading_digits(std::string_view(text).substr(close + 2));
    return sys::cat(text.substr(0, close), "/", bits, "]", text.substr(close + 2 + bits.size()));
}

} // namespace

bool has_url_path(const std::string& rule) {
    const std::string host = sys::before(sys::before(rule, '/'), ':');
    return sys::includes(rule, '/') && !sys::includes(rule, "//") && sys::includes(host, '.') &&
           host.find_first_not_of("0123456789.") != std::string::npos;
}

std::string plain_name(std::string_view name) {
    while (name.ends_with('.')) name.remove_suffix(1);
    return sys::lower(name);
}

std::vector<NetworkRule> parse_network_rule(const std::string& text) {
    const auto parts = sys::split_port(plain_form(text));
    const std::string host = parts ? plain_name(parts->host) : "";
    std::vector<NetworkRule> rules;
    for (const auto& one : host == "localhost" ? sys::Strings{"127.0.0.1", "::1"} : sys::Strings{host}) {
        const auto rule = parse_host(one);
        if (!rule || !parts)
            sys::fail("\"", text,
                      "\" is not a network rule; write HOST, HOST:PORT, CIDR, CIDR:PORT, [V6]:PORT, PORT, "
                      "*.SUFFIX or *");
        rules.push_back(*rule);
        rules.back().port = parts->port.value_or(0);
    }
    return rules;
}

UpstreamProxy parse_upstream_proxy(std::string_view url) {
    if (sys::lower(url).starts_with("http://")) url.remove_prefix(std::string_view("http://").size());
    if (url.ends_with('/')) url.remove_suffix(1);
    const size_t at = url.rfind('@');
    const auto parts = sys::split_port(url.substr(at + 1));
    if (!parts || parts->host.empty() || sys::includes(url, '/'))
        sys::fail("network_upstream_proxy must have the form http://[USER:PASSWORD@]HOST[:PORT], or be \"\"");
    return {parts->host, parts->port.value_or(80),
            at == std::string_view::npos ? "" : sys::percent_decoded(url.substr(0, at))};
}

} // namespace policy
