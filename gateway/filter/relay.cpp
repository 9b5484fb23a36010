#include "gateway/filter/relay.hpp"

#include "audit/log.hpp"
#include "gateway/filter/judge.hpp"
#include "gateway/io/message.hpp"

#include <fcntl.h>

namespace gateway {
namespace {

constexpr size_t max_piece = 1U << 20;
constexpr size_t max_pipes = 8;

// Bytes pass through a pipe without being copied. A connection has one only while it has bytes in it.
// There are only a few, since the kernel limits each user's. Null if all are in use.
std::shared_ptr<sys::Pipe> borrow_pipe() {
    static std::array<std::shared_ptr<sys::Pipe>, max_pipes> pipes;
    for (auto& pipe : pipes) {
        if (pipe.use_count() > 1) continue;
        if (!pipe || !pipe->read) {
            pipe = std::make_shared<sys::Pipe>(sys::make_pipe());
            fcntl(pipe->write.get(), F_SETPIPE_SZ, max_piece);
        }
        return pipe;
    }
    return nullptr;
}

ssize_t move_bytes(int from, int to, size_t most) {
    return splice(from, nullptr, to, nullptr, most, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
}

// The peer that we write to has gone, though what it sent before may still be waiting.
struct PeerGone : std::exception {};

Task<> drain(sys::Pipe& pipe, Socket& to, size_t size) {
    sys::Fd outlet = std::move(pipe.read); // a pipe that is left with bytes in it must not be used again
    while (size > 0) {
        const ssize_t sent = move_bytes(outlet.get(), to.get(), size);
        if (sent < 0 && errno != EAGAIN) throw PeerGone();
        if (sent < 0) co_await to.writable();
        size -= static_cast<size_t>(std::max<ssize_t>(sent, 0));
    }
    pipe.read = std::move(outlet);
}

// Copies without splice. It consumes only the bytes that TO has accepted, so it holds no buffer while it
// waits.
Task<size_t> copy(Socket& from, Socket& to, size_t most) {
    while (true) {
        std::string waiting = co_await from.read(most, {}, MSG_PEEK);
        const ssize_t sent =
            waiting.empty() ? 0 : send(to.get(), waiting.data(), waiting.size(), MSG_NOSIGNAL);
        if (sent > 0) recv(from.get(), waiting.data(), static_cast<size_t>(sent), 0);
        if (sent >= 0) co_return sent;
        if (errno != EAGAIN) throw PeerGone();
        std::string().swap(waiting);
        co_await to.writable();
    }
}

// Moves up to MOST bytes, once there are any. Returns how many; 0 at the end.
Task<size_t> forward(Socket& from, Socket& to, size_t most) {
    co_await from.readable();
    if (const auto pipe = borrow_pipe()) {
        const ssize_t count = move_bytes(from.get(), pipe->write.get(), most);
        if (count < 0 && errno != EAGAIN) sys::fail_errno("cannot relay");
        if (count > 0) {
            co_await drain(*pipe, to, static_cast<size_t>(count));
            co_return count;
        }
    }
    // Splicing also stops at urgent data.
    co_return co_await copy(from, to, most);
}

struct Link {
    Socket client, server;
    Inspector inspector;
    NameCheck check;
    bool has_password = false;
};

// The proxy closes the connection after one response. It returns none if the page is too long to be checked.
Task<std::optional<std::string>> read_error_page(Socket& proxy) {
    std::string page;
    while (page.size() <= max_piece) {
        const std::string piece = co_await proxy.read(max_piece, {});
        if (piece.empty()) co_return page;
        page += piece;
    }
    co_return std::nullopt;
}

// A page that the site's proxy writes itself may quote the request, also across two chunks. One that is
// compressed or malformed cannot be checked.
bool may_show_password(const std::string& response) try {
    MessageParser parser(MessageParser::Kind::response);
    std::string rest = response;
    const std::optional<Head> head = parser.take_head(rest);
    if (!head || !head->all("x-squid-error").empty()) return true;
    for (const auto& coding : sys::concat(head->all("content-encoding"), head->all("transfer-encoding")))
        if (!sys::is_one_of(sys::lower(coding), "identity chunked")) return true;
    return sys::includes(sys::lower(response + parser.take_body(rest)), "proxy-authorization");
} catch (const sys::Error&) {
    return true;
}

// Replaces an error page that may show the proxy's password. Returns whether the response has more to pass
// on.
Task<bool> pass_response_head(Link& link) {
    std::string head = co_await link.server.read_head({});
    const auto status = [&] { return sys::after(sys::before(head, '\r'), ' '); };
    while (status().starts_with('1')) {
        co_await link.client.write(head);
        head = co_await link.server.read_head({});
    }
    if (status() < "4") {
        co_await link.client.write(head);
        co_return true;
    }
    const std::optional<std::string> page = co_await read_error_page(link.server);
    const std::string response = !page || status().starts_with("407") || may_show_password(head + *page)
                                     ? http_failure(status(), "the site's proxy answered " + status())
                                     : head + *page;
    co_await link.client.write(response);
    co_return false;
}

// Shows the inspector what is waiting, and returns how much that is.
Task<size_t> inspect(Link& link) {
    const std::string waiting = co_await link.client.read(max_piece, {}, MSG_PEEK);
    for (const auto& claim : link.inspector.feed(waiting)) link.check(claim);
    co_return waiting.size();
}

Task<> pump(Link& link, bool outward) {
    Socket& from = outward ? link.client : link.server;
    Socket& to = outward ? link.server : link.client;
    while (outward && link.check && !link.inspector.is_done()) {
        size_t left = co_await inspect(link);
        if (left == 0) break;
        while (left > 0) {
            const size_t moved = co_await forward(from, to, left);
            if (moved == 0) sys::fail("the connection ended early");
            left -= moved;
        }
    }
    bool has_more = true;
    if (!outward && link.has_password) has_more = co_await pass_response_head(link);
    for (size_t moved = has_more ? 1 : 0; moved != 0;) moved = co_await forward(from, to, max_piece);
    shutdown(to.get(), SHUT_WR);
}

Task<> run(std::shared_ptr<Link> link, bool outward) {
    std::string refusal;
    try {
        co_await pump(*link, outward);
        co_return;
    } catch (const Denied& denial) {
        if (link->inspector.speaks_http()) refusal = http_failure("403 Forbidden", denial.what());
    } catch (const PeerGone&) {
        co_return;
    } catch (const std::exception& error) {
        if (link->server.is_aborted()) co_return; // the other direction has dealt with it
        audit::log(audit::Level::debug, error.what());
    }
    link->server.abort();
    if (refusal.empty())
        link->client.abort();
    else
        co_await send_and_close(link->client, refusal);
}

} // namespace

void relay(Socket client, Socket server, Inspector inspector, NameCheck check, bool has_password) {
    const auto link = std::make_shared<Link>(
        Link{std::move(client), std::move(server), std::move(inspector), std::move(check), has_password});
    for (const bool outward : {true, false}) start(run(link, outward));
}

std::string http_failure(const std::string& status, const std::string& reason) {
    const std::string body = sys::cat("agent-sandbox: ", sys::printable(reason), "\n");
    return sys::cat("HTTP/1.1 ", status,
                    "\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: ", body.size(),
                    "\r\nConnection: close\r\n\r\n", body);
}

} // namespace gateway
