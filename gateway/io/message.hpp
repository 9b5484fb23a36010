// HTTP/1 messages, as data. Nothing here reads or writes a socket.
#pragma once

#include "sys/text.hpp"

#include <memory>

namespace gateway {

struct Head {
    std::string method, target; // of a request
    unsigned status = 0;        // of a response
    std::string reason = {};
    std::string version = "HTTP/1.1";
    std::vector<std::pair<std::string, std::string>> fields = {};
    std::optional<std::uint64_t> length = {};
    bool chunked = false;

    // Each NAME is in lower case. A missing field is empty.
    [[nodiscard]] sys::Strings all(std::string_view name) const;
    [[nodiscard]] std::string get(std::string_view name) const;
    void erase(std::string_view name);
    void set(std::string_view name, std::string value);

    [[nodiscard]] std::string text() const;
    // A piece of the body as it goes on the wire. The LAST ends it.
    [[nodiscard]] std::string framed(const std::string& piece, bool last) const;
};

// Reads one message. Each call removes what it has used from the front of BYTES, and throws if they are
// malformed. A request whose end two readers could see in different places is malformed.
class MessageParser {
public:
    enum class Kind : std::uint8_t { request, response, response_to_head };
    explicit MessageParser(Kind kind);
    ~MessageParser();

    // None until it is complete.
    std::optional<Head> take_head(std::string& bytes);
    // Without its framing. Trailers are dropped.
    std::string take_body(std::string& bytes);
    // The connection has closed.
    void take_end();
    [[nodiscard]] bool is_done() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace gateway
