// A Login is an [[agent.login]] section: which members of one of an agent's JSON files are secrets, and where
// those may go. It never holds a secret. Tickets hold these, so only append members.
#pragma once

#include "sys/json_text.hpp"
#include "sys/text.hpp"

namespace policy {

// Every placeholder ends so. That is as much as Claude Code remembers of a key that the user has approved.
inline constexpr std::string_view placeholder_ending = "-not-the-real-secret";

struct Login {
    enum class Place : std::uint8_t {
        inside = 0,  // the sandbox has the real file
        unused = 1,  // it has placeholders, but neither the agent nor its file was there at the launch
        outside = 2, // the gateway swaps its placeholders
    };
    std::string agent;
    std::string file; // relative to the home directory, unless a variable has moved it; canonical in a plan
    Place place = Place::inside;
    sys::Strings hosts, requests; // as in a Credential
    // These are JSON pointers.
    sys::Strings keys;
    std::string access_token, refresh_token, id_token, expires_at, refreshed_at, scopes;

    std::string token_url, client_id;
    std::string lock; // a directory beside the file, which the agent makes while it refreshes
    // The last name in the path of a request that makes a new key, and the answer's member that holds that.
    std::string key_request, key_member;
    bool is_read_only = false; // the policy lets no sandbox change the file
    // If there are any, the only members of the file that a sandbox can change outside. Another could have
    // the agent there send its secrets elsewhere.
    sys::Strings members;

    // The pointers to all secrets.
    [[nodiscard]] sys::Strings secrets() const;
    // The same in all sessions, since those of a project share their copy of the file.
    [[nodiscard]] std::string placeholder(const std::string& pointer) const;
    // What stands in the place of the SECRET. A JWT loses only its signature, since agents read its claims.
    [[nodiscard]] std::string masked(const std::string& pointer, const std::string& secret) const;
    bool operator==(const Login&) const = default;
};

// Empty unless there is a string.
std::string text_at(const sys::Json& json, const std::string& pointer);

// The TEXT of a file, with placeholders for the secrets of its LOGINS. Throws unless it is a JSON object.
std::string with_placeholders(const std::string& text, const std::vector<Login>& logins);

} // namespace policy
