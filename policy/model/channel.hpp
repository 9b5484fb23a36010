// The [channel] section: the chat service, who may write, and where the bot's token comes from. It never
// holds the token. Tickets hold this, so that jobs hide the token too: add to the end only.
#pragma once

#include "policy/model/credential.hpp"

namespace policy {

struct Channel {
    std::string kind; // empty without such a section
    sys::Strings allowed_users;
    std::string api_url; // empty for the service's own
    Credential::Source source = Credential::Source::file;
    std::string from; // the file, or the shell command
    std::string origin;

    // How messages name the token.
    [[nodiscard]] std::string name() const { return "the token of [channel] (" + origin + ")"; }
    bool operator==(const Channel&) const = default;
};

} // namespace policy
