// HTTP requests to the chat service, over connections that the runner has made.
#pragma once

#include "channel/bridge/chat.hpp"
#include "channel/bridge/lane.hpp"
#include "gateway/io/tls.hpp"
#include "policy/network/network_rules.hpp"

namespace channel {

struct ServiceUrl {
    explicit ServiceUrl(const std::string& url);

    bool has_tls;
    std::string authority, host, path;
    policy::Destination destination;
};

class Service {
public:
    // Reads the trusted certificates, which a confined process cannot.
    Service(ServiceUrl url, int lane, sys::Environment environment);

    Task<HttpReply> post(std::string path, std::string json, Duration timeout);

private:
    ServiceUrl url_;
    Lane lane_;
    std::optional<gateway::TlsContexts> tls_;
};

} // namespace channel
