// The session's certificate authority, and the two ends of TLS.
#pragma once

#include "sys/environment.hpp"

#include <map>
#include <memory>

struct ssl_st;
struct ssl_ctx_st;

namespace gateway {

using Tls = std::shared_ptr<ssl_st>;

// A new key and its certificate, in PEM. It can vouch only for the HOSTS and names below them.
struct Authority {
    std::string key, certificate;
};
Authority make_authority(const sys::Strings& hosts);

class TlsContexts {
public:
    // Servers are verified with the bundles that the ENVIRONMENT names, and with the system's unless that has
    // SSL_CERT_FILE.
    explicit TlsContexts(sys::Environment environment) : environment_(std::move(environment)) {}

    std::string authority; // its key and certificate

    // To stand in for the server NAME.
    Tls as_server(const std::string& name);
    // Its handshake fails unless the server proves to be NAME.
    Tls as_client(const std::string& name);

private:
    sys::Environment environment_;
    std::map<std::string, std::shared_ptr<ssl_ctx_st>> servers_;
    std::shared_ptr<ssl_ctx_st> client_;
};

} // namespace gateway
