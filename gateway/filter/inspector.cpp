#include "gateway/filter/inspector.hpp"

#include "sys/error.hpp"

#include <utility>

namespace gateway {
namespace {

constexpr char tls_handshake = 0x16;

constexpr size_t max_line_start = 1024, line_end = 16;

// Each takes its part off the front, and gives less if there is less.
std::string_view take(std::string_view& bytes, size_t size) {
    const std::string_view part = bytes.substr(0, size);
    bytes.remove_prefix(part.size());
    return part;
}

size_t take_number(std::string_view& bytes, size_t size) {
    size_t number = 0;
    for (const char byte : take(bytes, size)) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
}

std::string_view take_vector(std::string_view& bytes, size_t length_size) {
    return take(bytes, take_number(bytes, length_size));
}

// The first handshake message, which may be spread over many records. None while it is incomplete.
std::optional<std::string> first_message(std::string_view records) {
    std::string handshake;
    while (records.size() > 5) {
        const bool is_handshake = take(records, 3)[0] == tls_handshake;
        const std::string_view fragment = take_vector(records, 2);
        if (is_handshake) handshake += fragment;
    }
    std::string_view rest = handshake;
    take(rest, 1);
    const size_t size = take_number(rest, 3);
    return handshake.size() >= 4 && rest.size() >= size ? std::optional(std::string(rest.substr(0, size)))
                                                        : std::nullopt;
}

sys::Strings server_names(std::string_view hello) {
    take(hello, 2 + 32);                                          // version and random
    for (const size_t size : {1, 2, 1}) take_vector(hello, size); // session, ciphers and compression
    sys::Strings names;
    for (std::string_view extensions = take_vector(hello, 2); !extensions.empty();) {
        const size_t type = take_number(extensions, 2);
        std::string_view data = take_vector(extensions, 2);
        for (std::string_view list = take_vector(data, 2); type == 0 && !take(list, 1).empty();)
            names.emplace_back(take_vector(list, 2));
    }
    return names;
}

} // namespace

std::pair<std::string, std::string> split_url(std::string_view url) {
    const size_t scheme = url.find("://");
    if (scheme == std::string_view::npos || url.find('/') < scheme) return {};
    url.remove_prefix(scheme + 3);
    const std::string_view authority = take(url, url.find_first_of("/?#"));
    return {std::string(authority.substr(authority.rfind('@') + 1)), std::string(url)};
}

std::vector<policy::Destination> Inspector::feed(std::string_view bytes) {
    if (state_ == State::fresh && !bytes.empty()) {
        const bool is_text =
            std::isalpha(static_cast<unsigned char>(bytes[0])) != 0 || sys::trim(bytes.substr(0, 1)).empty();
        state_ = is_text ? State::first_line : State::done;
        if (bytes[0] == tls_handshake) state_ = State::tls;
    }
    if (state_ == State::tls) feed_tls(bytes);
    if (state_ == State::first_line || state_ == State::http) feed_requests(bytes);
    if (state_ == State::done) pending_ = unparsed_ = std::string();
    return std::exchange(found_, {});
}

void Inspector::feed_tls(std::string_view bytes) {
    pending_ += bytes;
    if (pending_.size() > 1 && pending_[1] != 3) { // every version of TLS has that byte
        state_ = State::done;
    } else if (const auto hello = first_message(pending_)) {
        for (const auto& name : server_names(*hello)) report(sys::before(name, '\0'), false);
        state_ = State::done;
    } else if (pending_.size() > max_hello_size) {
        sys::fail("the TLS hello is too long to check");
    }
}

// The body of an upload is left out for as long as every request has had only one possible end. From the
// first that has not, everything is searched.
void Inspector::feed_requests(std::string_view bytes) {
    std::string after_body;
    while (skips_uploads_ && !bytes.empty() && state_ != State::done) {
        const std::string_view part =
            take(bytes, upload_ ? bytes.size() : std::min(bytes.find('\n'), bytes.size()) + 1);
        const bool was_in_body = upload_ != nullptr;
        if (!was_in_body) feed_text(part);
        unparsed_ += part;
        if (!sys::error_of([&] { follow_framing(); }).empty()) skips_uploads_ = false;
        if (!was_in_body || (upload_ && skips_uploads_)) continue;
        upload_.reset();
        after_body = std::exchange(unparsed_, {});
        bytes = after_body;
    }
    feed_text(bytes);
}

void Inspector::follow_framing() {
    if (upload_) {
        upload_->take_body(unparsed_);
        if (upload_->is_done()) upload_.reset();
    } else if (unparsed_.ends_with("\r\n\r\n") || unparsed_.size() > max_hello_size) {
        auto parser = std::make_unique<MessageParser>(MessageParser::Kind::request);
        const std::string method = parser->take_head(unparsed_).value_or(Head{}).method;
        if (parser->is_done()) return;
        skips_uploads_ = sys::is_one_of(method, "POST PUT PATCH"); // a server may ignore any other's body
        upload_ = std::move(parser);
    }
}

void Inspector::feed_text(std::string_view bytes) {
    while (!bytes.empty() && state_ != State::done) {
        const std::string_view part = take(bytes, bytes.find('\n'));
        for (const char c : part) {
            if (pending_.size() == max_line_start) break;
            const bool blank = c == ' ' || c == '\t' || c == '\r';
            if (!blank || (!pending_.empty() && pending_.back() != ' ')) pending_ += blank ? ' ' : c;
        }
        tail_ += part.substr(part.size() - std::min(part.size(), line_end));
        tail_.erase(0, tail_.size() - std::min(tail_.size(), line_end));
        if (take(bytes, 1).empty()) return;
        in_head_ = in_head_ && !pending_.empty();
        if (!pending_.empty()) read_line();
        pending_.clear();
        tail_.clear();
    }
}

void Inspector::read_line() {
    const bool is_request = sys::includes(tail_, "HTTP/") || sys::includes(pending_, " HTTP/");
    if (state_ == State::first_line) state_ = is_request ? State::http : State::done;
    if (state_ != State::http) return;
    const std::string line = sys::lower(pending_);
    in_head_ = in_head_ || is_request;
    if (in_head_ && (line.starts_with("host:") || line.starts_with("host :"))) {
        const std::string_view value = sys::trim(std::string_view(line).substr(line.find(':') + 1));
        if (line.size() == max_line_start) sys::fail("the Host header is too long to check");
        report(value, false);
    } else if (const sys::Strings words = is_request ? sys::words(line) : sys::Strings{}; words.size() > 1) {
        const auto [authority, rest] = split_url(words[1]);
        if (line.size() == max_line_start && words.size() == 2 && !authority.empty() && rest.empty())
            sys::fail("the request's host is too long to check");
        report(words[0] == "connect" ? words[1] : authority, true);
    }
}

// A request's target is where a proxy would go. A Host header or SNI only chooses among the sites at one
// address.
void Inspector::report(std::string_view authority, bool is_target) {
    const auto parts = sys::split_port(authority).value_or(sys::HostAndPort{sys::before(authority, ':'), {}});
    const auto destination =
        policy::Destination::of(parts.host, is_target ? parts.port.value_or(port_) : port_);
    if (!parts.host.empty() && (is_target || !destination.address)) found_.push_back(destination);
}

} // namespace gateway
