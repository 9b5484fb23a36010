// The syntax of the network settings: one rule of a blocklist, and the URL of the site's proxy.
#pragma once

#include "policy/model/policy.hpp"
#include "sys/ip.hpp"

namespace policy {

// Ranges count the bits of an IPv6 address, in which an IPv4 address comes last.
inline constexpr unsigned all_bits = 128, v4_offset = 96;

struct NetworkRule {
    enum class Kind : std::uint8_t { any, glob, name, range };
    Kind kind = Kind::any;
    std::string name;
    sys::IpAddress address;
    unsigned bits = 0;      // of a range, out of 128
    std::uint16_t port = 0; // 0 for all

    bool exception = false;
    bool admin = false;
    bool opens_own_hosts = true; // if it is an exception for the name of one
    Reason reason;
};

// Throws if TEXT is no rule. `localhost` makes two.
std::vector<NetworkRule> parse_network_rule(const std::string& text);
// Whether it has the form HOST/PATH. TLS hides a request's path, so such a rule blocks its whole host, and
// such an exception is ignored.
bool has_url_path(const std::string& rule);
// In lower case, without a final dot.
std::string plain_name(std::string_view name);

struct UpstreamProxy {
    std::string host;
    std::uint16_t port = 0;
    std::string credentials; // USER:PASSWORD
};
// Throws unless URL is [http://][USER:PASSWORD@]HOST[:PORT].
UpstreamProxy parse_upstream_proxy(std::string_view url);

} // namespace policy
