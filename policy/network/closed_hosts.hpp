// The built-in rule that closes two hosts: the one where the launch began, and the one that the sandbox is
// on. The user may have servers there, such as a notebook, that run code for whoever connects.
#pragma once

#include "policy/network/network.hpp"
#include "policy/network/network_rules.hpp"

namespace policy {

class ClosedHosts {
public:
    static constexpr const char* rule = "the built-in rule for servers on the sandbox's own hosts";

    // OWN are the addresses of this host. The loopback has a built-in block instead.
    ClosedHosts(const Network& network, const std::vector<sys::IpAddress>& own);

    // Whether the destination is on one of them, and is neither published nor named by a rule.
    [[nodiscard]] bool closes(const Destination& destination, const NetworkRules& rules) const;
    [[nodiscard]] bool is_this_host(const sys::IpAddress& address) const {
        return address.is_loopback() || own_.contains(address);
    }
    // Whether a program in the launch's sandbox may take it for its own.
    [[nodiscard]] bool is_of_launch(const sys::IpAddress& address) const { return launch_.contains(address); }
    [[nodiscard]] std::set<sys::IpAddress> addresses() const;

private:
    std::set<sys::IpAddress> own_, launch_;
    std::vector<std::uint16_t> published_;
};

} // namespace policy
