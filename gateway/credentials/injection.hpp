// The replacement of placeholders by secrets in requests, and of secrets by placeholders in responses.
#pragma once

#include "gateway/io/message.hpp"
#include "sys/error.hpp"

#include <map>

namespace gateway {

// An echo is a secret that a server sends back. This maps each form in which a secret was sent to what the
// client had written there.
using Echoes = std::map<std::string, std::string>;

// The message says which request a secret may not be used for.
struct Forbidden : sys::Error {
    using sys::Error::Error;
};
// Throws that, unless the request is among the REQUESTS of the secret with that NAME.
void check_limits(const Head& request, const sys::Strings& requests, const std::string& name);

bool mentions(const Head& request, const std::string& placeholder, bool in_url);
void inject(Head& request, const std::string& placeholder, const std::string& secret, bool in_url,
            Echoes& echoes);

// The same for an agent's login or key. Only the whole value of a header for authentication is replaced, or
// of the query's "key", since a server may quote any other text. What comes before the placeholder in a JWT
// goes too. Without a SECRET, it only says whether there is such a place.
bool inject_login(Head& request, const std::string& placeholder, const std::string& secret, bool in_url,
                  Echoes& echoes);

// Replaces echoes in a stream, however it is cut.
class Scrubber {
public:
    // If the length of the stream is FIXED, each replacement is cut or padded to fit.
    explicit Scrubber(Echoes echoes, bool fixed = false);

    // An unfinished word at the end is held back, unless this piece is the LAST.
    std::string feed(std::string_view piece, bool last);

private:
    Echoes echoes_;
    size_t longest_ = 0;
    std::string breaks_{"\0\t\n\r \"<>[]{},", 13}; // they end a word, unless an echo has them
    std::string held_;
};

// Does so within each frame that a WebSocket's server sends. Nothing is held back past a frame's end.
class FrameScrubber {
public:
    explicit FrameScrubber(Echoes echoes) : payload_(std::move(echoes), true) {}

    std::string feed(std::string_view bytes);

private:
    Scrubber payload_;
    std::string header_;
    std::uint64_t left_ = 0;
};

} // namespace gateway
