// A [[credential]] section: where a secret comes from, and where it may go. It never holds the secret.
// Tickets hold these, so add to the end only.
#pragma once

#include "sys/text.hpp"

namespace policy {

// The origin of those that keep an agent's API key outside without any config.
inline constexpr const char* api_key_origin = "the setting logins";
// Such a one may have a host that gets it without TLS, as the user's own base URL says.
inline constexpr std::string_view plain_scheme = "http://";

struct Credential {
    struct OAuth {
        std::string token_url, client_id;
        bool allow_private = false;
        bool basic_auth = false;
        bool operator==(const OAuth&) const = default;
    };
    enum class Source : std::uint8_t { environment = 0, file = 1, command = 2, oauth = 3 };

    sys::Strings hosts;     // NAME:PORT, *.SUFFIX:PORT or http://HOST:PORT
    sys::Strings variables; // they hold the placeholder inside
    Source source = Source::environment;
    std::string from; // the variable, the file, the shell command, or OAuth's token file
    OAuth oauth;
    bool in_url = true;
    std::string origin;
    sys::Strings requests = {}; // each is METHOD [HOST]/PATH; with none, it is for all

    [[nodiscard]] bool is_api_key() const { return origin == api_key_origin; }
    // How messages name it.
    [[nodiscard]] std::string name() const;
    bool operator==(const Credential&) const = default;
};

// Whether SERVER, which is NAME:PORT or http://HOST:PORT, is one of a credential's HOSTS.
bool is_among(const std::string& server, const sys::Strings& hosts);
// Whether the REQUESTS of a credential cover this one. A TARGET that a server could read as another path is
// covered by none.
bool covers_request(const sys::Strings& requests, const std::string& method, const std::string& host,
                    const std::string& target);
// Throws unless it is an entry for that list.
void check_request(const std::string& text);

// Throws unless a config file could have said it.
void check_credential(const Credential& credential);
// Returns NAME:PORT, with port 443 if TEXT has none. Throws unless it is a host that a credential can have.
std::string checked_host(const std::string& text);

} // namespace policy
