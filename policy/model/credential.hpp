// A [[credential]] section: where a secret comes from, and where it may go. It never holds the secret.
// Tickets hold these, so add to the end only.
#pragma once

#include "sys/text.hpp"

namespace policy {

struct Credential {
    struct OAuth {
        std::string token_url, client_id;
        bool allow_private = false;
        bool operator==(const OAuth&) const = default;
    };
    enum class Source : std::uint8_t { environment = 0, file = 1, command = 2, oauth = 3 };

    sys::Strings hosts;     // NAME:PORT or *.SUFFIX:PORT
    sys::Strings variables; // they hold the placeholder inside
    Source source = Source::environment;
    std::string from; // the variable, the file, the shell command, or OAuth's token file
    OAuth oauth;
    bool in_url = true;
    std::string origin;

    [[nodiscard]] bool is_for(const std::string& name, std::uint16_t port) const;
    // How messages name it.
    [[nodiscard]] std::string name() const;
    bool operator==(const Credential&) const = default;
};

// Throws unless a config file could have said it.
void check_credential(const Credential& credential);
// Returns NAME:PORT, with port 443 if TEXT has none. Throws unless it is a host that a credential can have.
std::string checked_host(const std::string& text);

} // namespace policy
