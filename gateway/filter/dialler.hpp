// The Dialler makes the gateway's outward connections, directly or through the site's proxy.
#pragma once

#include "gateway/filter/judge.hpp"
#include "gateway/io/io.hpp"

namespace gateway {

class Dialler {
public:
    Dialler(const policy::Policy& policy, const Judge& judge);

    struct Outbound {
        Socket socket;
        policy::Destination destination;
        // It is set if this leads to the site's proxy, which is to get the request itself. It is the value of
        // Proxy-Authorization, or empty.
        std::optional<std::string> proxy_login;
        bool is_internal = false; // it leads to one of the session's own servers, so no rule applies
        bool gets_secrets = true;
        bool is_by_name =
            false; // the site's proxy has looked the name up, and may have found another address
    };
    // Judges the destination, and each address that its name has. A FORWARDED request needs no tunnel.
    [[nodiscard]] Task<Outbound> dial(policy::Destination destination, bool forwarded = false) const;
    // Its own, or else those of its name.
    [[nodiscard]] static Task<std::vector<sys::IpAddress>> addresses_of(policy::Destination destination);
    // The same, each of them judged.
    [[nodiscard]] Task<std::vector<sys::IpAddress>> allowed_addresses(policy::Destination destination) const;
    [[nodiscard]] Task<bool> is_site_proxy(sys::IpEndpoint endpoint) const;
    // For a destination that the user's config names. The sandbox's rules do not apply.
    [[nodiscard]] Task<Outbound> dial_for_itself(policy::Destination destination, bool allow_private) const;

private:
    [[nodiscard]] Task<Outbound> connect(policy::Destination destination,
                                         std::vector<sys::IpAddress> addresses, bool forwarded) const;
    [[nodiscard]] bool goes_through_proxy(const policy::Destination& destination) const;
    [[nodiscard]] Task<Outbound> dial_proxy(policy::Destination destination, bool forwarded) const;

    const Judge& judge_;
    std::optional<policy::UpstreamProxy> proxy_;
    sys::Strings bypass_;
};

} // namespace gateway
