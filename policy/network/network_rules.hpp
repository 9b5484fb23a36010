// The one engine that judges network destinations.
#pragma once

#include "policy/model/network_rule.hpp"
#include "policy/model/policy.hpp"
#include "sys/ip.hpp"

#include <set>
#include <unordered_map>

namespace policy {

struct Destination {
    std::string name; // plain; empty if unknown
    std::optional<sys::IpAddress> address;
    std::uint16_t port = 0; // 0 if unknown
    unsigned bits = 128;    // with fewer it is a range, and rules for parts of that do not count

    // HOST is a name or an address.
    static Destination of(const std::string& host, std::uint16_t port);
    [[nodiscard]] std::string text() const;
};

class NetworkRules {
public:
    // The built-in blocks, and the policy's blocks and exceptions.
    explicit NetworkRules(const Policy& policy);

    // The rule that blocks the destination; null if it is allowed.
    [[nodiscard]] const NetworkRule* blocker(const Destination& destination) const;
    // The same, counting only the rules that name a port.
    [[nodiscard]] const NetworkRule* port_blocker(const Destination& destination) const;
    // Whether an exception is for this very server: by its host's exact name or address, or by a range and a
    // port.
    [[nodiscard]] bool names_server(const Destination& destination) const;
    // The rule that blocks the name on every port, so that it need not be looked up.
    [[nodiscard]] const NetworkRule* lookup_blocker(const std::string& name) const;

    // Whether network_ask is set, and nothing but the user's own rule `*` blocks the destination.
    [[nodiscard]] bool asks_for(const Destination& destination) const;
    [[nodiscard]] bool asks() const { return asks_; }

    [[nodiscard]] std::vector<const NetworkRule*> all() const;

private:
    using Matches = std::vector<const NetworkRule*>;
    void add(const std::string& text, bool exception, bool admin, const Reason& origin,
             bool opens_own_hosts = true);
    [[nodiscard]] Matches matching(const Destination& destination, bool every_port = false) const;

    // By host, then port, so that a decision costs the same however many rules there are.
    std::unordered_map<std::string, std::multimap<std::uint16_t, NetworkRule>> rules_;
    bool asks_;
    std::set<unsigned> range_sizes_;
    std::set<std::string> odd_globs_; // all but *.suffix are tried one by one
};

} // namespace policy
