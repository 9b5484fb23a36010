#include "gateway/io/message.hpp"

#include "sys/error.hpp"

#include <array>
#include <charconv>
#include <utility>

// One of Beast's assertions is wrong for a body that so far is "0\r\n", and would end the gateway.
#define BOOST_DISABLE_ASSERTS
#include <boost/beast/http/basic_parser.hpp>

namespace gateway {
namespace {

namespace http = boost::beast::http;
using Failure = boost::system::error_code;
using Text = boost::beast::string_view;
constexpr std::uint32_t max_head_size = 60U << 10; // Beast's own limit for a field is 64 KiB

template <bool is_request>
class Beast final : public http::basic_parser<is_request> {
public:
    Beast(Head& head, std::string& body) : head_(head), body_(body) {
        this->header_limit(max_head_size);
        this->body_limit(UINT64_MAX);
    }

protected:
    void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                         Failure& /*failure*/) override {
        head_ = {method, target, 0, "", sys::cat("HTTP/1.", version % 10)};
    }
    void on_response_impl(int status, Text reason, int version, Failure& /*failure*/) override {
        head_ = {"", "", static_cast<unsigned>(status), reason, sys::cat("HTTP/1.", version % 10)};
    }
    void on_field_impl(http::field /*field*/, Text name, Text value, Failure& /*failure*/) override {
        if (!this->is_header_done()) head_.fields.emplace_back(name, value);
    }
    // Only recent releases of Beast have this to override. Earlier ones give trailers to on_field_impl.
    void on_trailer_field_impl(http::field /*field*/, Text /*name*/, Text /*value*/, Failure& /*failure*/) {}
    void on_header_impl(Failure& /*failure*/) override {
        if (const auto length = this->content_length()) head_.length = *length;
        head_.chunked = this->chunked();
    }
    size_t on_body_impl(Text body, Failure& /*failure*/) override {
        body_.append(body.data(), body.size());
        return body.size();
    }
    size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, Failure& failure) override {
        return on_body_impl(body, failure);
    }
    void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Failure& /*failure*/) override {}
    void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Failure& /*failure*/) override {}
    void on_finish_impl(Failure& /*failure*/) override {}

private:
    Head& head_;
    std::string& body_;
};

void check(const Failure& failure) {
    if (failure && failure != http::error::need_more)
        sys::fail("the HTTP message is malformed: ", failure.message());
}

void check_framing(const Head& head, std::string_view raw) {
    const sys::Strings lengths = head.all("content-length");
    const sys::Strings codings = head.all("transfer-encoding");
    if (lengths.size() + codings.size() > 1 || (!lengths.empty() && !sys::to_number(lengths[0])) ||
        (!codings.empty() && (sys::lower(codings[0]) != "chunked" || head.version != "HTTP/1.1")) ||
        sys::includes(raw, "\n ") || sys::includes(raw, "\n\t"))
        sys::fail("the request's framing is ambiguous");
}

} // namespace

sys::Strings Head::all(std::string_view name) const {
    sys::Strings values;
    for (const auto& [key, value] : fields)
        if (sys::lower(key) == name) values.push_back(value);
    return values;
}

std::string Head::get(std::string_view name) const { return sys::join(all(name), ", "); }

void Head::erase(std::string_view name) {
    std::erase_if(fields, [&](const auto& field) { return sys::lower(field.first) == name; });
}

void Head::set(std::string_view name, std::string value) {
    const auto found =
        std::ranges::find(fields, name, [](const auto& field) { return sys::lower(field.first); });
    std::string spelling(found == fields.end() ? name : found->first);
    erase(name);
    fields.emplace_back(std::move(spelling), std::move(value));
}

std::string Head::text() const {
    std::string text = status == 0 ? sys::cat(method, " ", target, " ", version)
                                   : sys::cat(version, " ", status, " ", reason);
    for (const auto& [name, value] : fields) text += sys::cat("\r\n", name, ": ", value);
    return text + "\r\n\r\n";
}

std::string Head::framed(const std::string& piece, bool last) const {
    if (!chunked) return piece;
    std::array<char, 16> digits{};
    const std::string size(digits.data(), std::to_chars(digits.begin(), digits.end(), piece.size(), 16).ptr);
    return sys::cat(piece.empty() ? "" : sys::cat(size, "\r\n", piece, "\r\n"), last ? "0\r\n\r\n" : "");
}

struct MessageParser::State {
    bool is_request = false;
    Head head;
    std::string body;
    Beast<true> request{head, body};
    Beast<false> response{head, body};

    size_t put(std::string_view bytes) {
        Failure failure;
        const boost::asio::const_buffer buffer(bytes.data(), bytes.size());
        const size_t used = is_request ? request.put(buffer, failure) : response.put(buffer, failure);
        check(failure);
        return used;
    }
};

MessageParser::MessageParser(Kind kind) : state_(std::make_unique<State>()) {
    state_->is_request = kind == Kind::request;
    state_->response.skip(kind == Kind::response_to_head);
}

MessageParser::~MessageParser() = default;

std::optional<Head> MessageParser::take_head(std::string& bytes) {
    const size_t end = bytes.find("\r\n\r\n");
    if (std::min(end, bytes.size()) > max_head_size)
        sys::fail("the HTTP header is larger than the limit of ", max_head_size, " bytes");
    if (bytes.find("\n\n") < end) sys::fail("a line of the HTTP header does not end in CRLF");
    if (end == std::string::npos) return std::nullopt;
    const std::string_view raw(bytes.data(), end + 4);
    if (state_->put(raw) != raw.size()) sys::fail("the HTTP header is malformed");
    if (state_->is_request) check_framing(state_->head, raw);
    bytes.erase(0, raw.size());
    Head head = state_->head;
    if (is_done()) head.chunked = false; // it only says how a body would have come
    return head;
}

std::string MessageParser::take_body(std::string& bytes) {
    std::string_view rest = bytes;
    for (size_t used = 1; used > 0 && !rest.empty() && !is_done(); rest.remove_prefix(used))
        used = state_->put(rest);
    if (!is_done() && rest.size() > max_head_size)
        sys::fail("the header or trailer of an HTTP chunk is too long");
    bytes.erase(0, bytes.size() - rest.size());
    return std::exchange(state_->body, {});
}

void MessageParser::take_end() {
    Failure failure;
    if (!state_->is_request) state_->response.put_eof(failure);
    if (failure || !is_done()) sys::fail("the connection ended within an HTTP message");
}

bool MessageParser::is_done() const {
    return state_->is_request ? state_->request.is_done() : state_->response.is_done();
}

} // namespace gateway
