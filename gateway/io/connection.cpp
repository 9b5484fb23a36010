#include "gateway/io/connection.hpp"

#include "sys/error.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace gateway {
namespace {

constexpr Duration handshake_timeout{30'000};
constexpr size_t piece_size = 1U << 16;

} // namespace

Task<bool> Connection::wait_for_tls(int result, Duration timeout) {
    const int error = SSL_get_error(tls_.get(), result);
    if (error == SSL_ERROR_ZERO_RETURN || (error == SSL_ERROR_SYSCALL && errno == 0)) co_return false;
    if (error == SSL_ERROR_WANT_READ) {
        co_await socket.readable(timeout);
    } else if (error == SSL_ERROR_WANT_WRITE) {
        co_await socket.writable(timeout);
    } else {
        const long verdict = SSL_get_verify_result(tls_.get());
        const char* reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                                  : ERR_reason_error_string(ERR_get_error());
        ERR_clear_error();
        sys::fail("TLS failed: ", reason != nullptr ? reason : sys::describe_errno(errno));
    }
    co_return true;
}

Task<> Connection::start_tls(Tls tls) {
    tls_ = std::move(tls);
    SSL_set_fd(tls_.get(), socket.get());
    while (true) {
        ERR_clear_error();
        errno = 0;
        const int result = SSL_do_handshake(tls_.get());
        if (result == 1) co_return;
        const bool open = co_await wait_for_tls(result, handshake_timeout);
        if (!open) sys::fail("the connection ended within TLS's handshake");
    }
}

Task<bool> Connection::fill(Duration timeout) {
    co_await yield(); // a fast sender never makes us wait
    if (!tls_) {
        const std::string piece = co_await socket.read(piece_size, timeout);
        unread += piece;
        co_return !piece.empty();
    }
    static std::array<char, piece_size> buffer;
    for (bool open = true; open;) {
        ERR_clear_error();
        errno = 0;
        const int count = SSL_read(tls_.get(), buffer.data(), buffer.size());
        if (count > 0) {
            unread.append(buffer.data(), static_cast<size_t>(count));
            co_return true;
        }
        open = co_await wait_for_tls(count, timeout);
    }
    co_return false;
}

Task<Head> Connection::read_head(MessageParser& parser, Duration timeout) {
    while (true) {
        if (std::optional<Head> head = parser.take_head(unread)) co_return std::move(*head);
        const bool open = co_await fill(timeout);
        if (!open) sys::fail("the connection ended before an HTTP header did");
    }
}

Task<std::string> Connection::read_body(MessageParser& parser, Duration timeout) {
    while (true) {
        std::string piece = parser.take_body(unread);
        if (!piece.empty() || parser.is_done()) co_return piece;
        const bool open = co_await fill(timeout);
        if (!open) parser.take_end();
    }
}

Task<std::string> Connection::read_whole_body(MessageParser& parser, size_t limit, Duration timeout) {
    std::string body;
    while (!parser.is_done()) {
        body += co_await read_body(parser, timeout);
        if (body.size() > limit) sys::fail("the HTTP body is larger than the limit of ", limit, " bytes");
    }
    co_return body;
}

Task<> Connection::write(std::string bytes) {
    if (!tls_) co_return co_await socket.write(std::move(bytes));
    while (!bytes.empty()) {
        ERR_clear_error();
        errno = 0;
        const int result = SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()));
        if (result > 0) co_return;
        const bool open = co_await wait_for_tls(result, {});
        if (!open) sys::fail("the connection has ended");
    }
}

void Connection::finish() {
    if (tls_) SSL_shutdown(tls_.get());
    shutdown(socket.get(), SHUT_WR);
}

Task<> Connection::send_and_close(std::string message) {
    co_await write(std::move(message));
    finish();
    const std::string nothing;
    co_await gateway::send_and_close(socket, nothing);
}

Task<> Connection::ask(Head request, const std::string& body) {
    if (request.get("connection").empty()) request.set("connection", "close");
    if (!body.empty()) request.set("content-length", sys::cat(body.size()));
    return write(request.text() + body);
}

} // namespace gateway
