// The Inspector finds the host names in what a client sends: in TLS's SNI, and in every request of plain
// HTTP. Feed it each piece before that is forwarded. It reports a name with the piece that completes it, so
// nothing need be held back.
#pragma once

#include "gateway/io/message.hpp"
#include "policy/network/network_rules.hpp"

namespace gateway {

inline constexpr size_t max_hello_size = 1U << 16;

class Inspector {
public:
    // PORT is the connection's. A request that is smuggled to the site's proxy could go anywhere, so if it
    // LEADS_TO_PROXY, bodies are always searched.
    explicit Inspector(std::uint16_t port, bool leads_to_proxy = false)
        : port_(port), skips_uploads_(!leads_to_proxy) {}

    // Throws if the bytes seem made to hide a name.
    std::vector<policy::Destination> feed(std::string_view bytes);
    // Whether the rest of the stream can go unread.
    [[nodiscard]] bool is_done() const { return state_ == State::done; }
    // Whether the client has made a request of plain HTTP.
    [[nodiscard]] bool speaks_http() const { return state_ == State::http; }

private:
    enum class State : std::uint8_t { fresh, tls, first_line, http, done };
    void feed_tls(std::string_view bytes);
    void feed_requests(std::string_view bytes);
    void follow_framing();
    void feed_text(std::string_view bytes);
    void read_line();
    void report(std::string_view authority, bool is_target);

    std::uint16_t port_;
    State state_ = State::fresh;
    bool in_head_ = false;
    bool skips_uploads_;
    std::unique_ptr<MessageParser> upload_; // while we are in its body
    std::string unparsed_;
    std::string pending_, tail_;
    std::vector<policy::Destination> found_;
};

// The HOST[:PORT] in an absolute URL, and what follows it. Empty if it is none.
std::pair<std::string, std::string> split_url(std::string_view url);

} // namespace gateway
