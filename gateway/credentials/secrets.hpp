// The secrets behind the session's placeholders. Each is fetched at its first use.
#pragma once

#include "gateway/credentials/injection.hpp"
#include "gateway/filter/dialler.hpp"
#include "gateway/io/tls.hpp"

namespace gateway {

using Clock = std::chrono::system_clock;

struct Secret {
    std::string value;
    Clock::time_point good_until;
};

class Secrets {
public:
    Secrets(const policy::GatewayConfig& config, const Dialler& dialler, TlsContexts& tls);

    // Throws with what the user can do about it.
    Task<std::string> get(size_t index);
    // After a 401: the secret is fetched again at its next use.
    void mark_refused(size_t index);
    // Those that the server may have got so far.
    [[nodiscard]] Echoes echoes(const std::string& server) const;
    // Waits for a refresh, whose new token would otherwise be lost.
    Task<> await_refreshes();

private:
    struct Slot {
        Secret secret;
        Clock::time_point fetched, last_refusal;
        bool busy = false, is_refused = false;
        std::string failure;
    };
    Task<Secret> fetch(size_t index);

    const policy::GatewayConfig& config_;
    const Dialler& dialler_;
    TlsContexts& tls_;
    std::vector<Slot> slots_;
};

struct Response {
    Head head;
    std::string body;
};
// oauth.cpp: makes one request with a short answer over TLS, to the server that its Host names. The sandbox's
// rules do not apply, and no redirect is followed.
Task<Response> ask_server(Head request, std::string body, bool allow_private, const Dialler& dialler,
                          TlsContexts& tls);

// oauth.cpp: the access token of the credential's file, refreshed if it has expired or is the REFUSED one.
Task<Secret> access_token(const policy::Credential& credential, std::string refused, const Dialler& dialler,
                          TlsContexts& tls);

} // namespace gateway
