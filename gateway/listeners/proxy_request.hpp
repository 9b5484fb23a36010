// The parsers for requests to the gateway's proxy, in SOCKS5 and HTTP. They use no socket, and throw if a
// request is malformed.
#pragma once

#include "gateway/io/message.hpp"
#include "policy/network/network_rules.hpp"

namespace gateway {

// The size of the whole request, or a lower bound while START is too short to tell.
size_t socks_request_size(std::string_view start);
policy::Destination parse_socks_request(std::string_view request);

// CONNECT, or a request for an http:// URL.
class ProxyRequest {
public:
    explicit ProxyRequest(std::string bytes);

    // Whether the site's proxy may get it without a tunnel.
    [[nodiscard]] bool may_be_forwarded() const;
    // As its next hop should get it. If that is the site's proxy there is a LOGIN for Proxy-Authorization,
    // which may be empty.
    [[nodiscard]] std::string next_head(const std::optional<std::string>& login) const;

    bool tunnel = false;
    policy::Destination destination;

private:
    Head head_;
    std::string authority_, path_;
};

} // namespace gateway
