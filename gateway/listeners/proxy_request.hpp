#pragma once

// What a client can ask of the gateway's proxy. Nothing here reads or writes a socket. Malformed requests
// throw.

#include "policy/network/network_rules.hpp"

namespace gateway {

// As far as its START tells.
size_t socks_request_size(std::string_view start);
policy::Destination parse_socks_request(std::string_view request);

// CONNECT, or a request for an http:// URL.
class ProxyRequest {
public:
    explicit ProxyRequest(const std::string& head);

    // Whether the site's proxy may get it without a tunnel.
    [[nodiscard]] bool may_be_forwarded() const;
    // As its next hop should get it. There are PROXY_HEADERS if that is the site's proxy.
    [[nodiscard]] std::string next_head(const std::optional<std::string>& proxy_headers) const;

    bool tunnel = false;
    policy::Destination destination;

private:
    sys::Strings lines_, words_;
    std::string authority_, path_;
    bool upgrades_;
};

} // namespace gateway
