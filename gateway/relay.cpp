#include "gateway/relay.hpp"

#include "gateway/judge.hpp"
#include "policy/log.hpp"

#include <fcntl.h>

namespace gateway {
namespace {

constexpr size_t max_piece = 1U << 20;
constexpr size_t max_spare_pipes = 8;

// Bytes pass through a pipe without being copied. A connection has one only while it has bytes in it.
std::vector<sys::Pipe>& spare_pipes() {
    static std::vector<sys::Pipe> pipes;
    return pipes;
}

sys::Pipe borrow_pipe() {
    if (spare_pipes().empty()) {
        static size_t made = 0;
        sys::Pipe pipe = sys::make_pipe();
        if (++made <= max_spare_pipes) fcntl(pipe.write.get(), F_SETPIPE_SZ, max_piece);
        return pipe;
    }
    sys::Pipe pipe = std::move(spare_pipes().back());
    spare_pipes().pop_back();
    return pipe;
}

void return_pipe(sys::Pipe pipe) {
    if (spare_pipes().size() < max_spare_pipes) spare_pipes().push_back(std::move(pipe));
}

ssize_t move_bytes(int from, int to, size_t most) {
    const ssize_t count = splice(from, nullptr, to, nullptr, most, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
    if (count < 0 && errno != EAGAIN) sys::fail_errno("cannot relay");
    return count;
}

// Moves up to MOST bytes, once there are any. Returns how many; 0 at the end.
Task<size_t> forward(Socket& from, Socket& to, size_t most) {
    while (true) {
        co_await from.readable();
        sys::Pipe pipe = borrow_pipe();
        const ssize_t count = move_bytes(from.get(), pipe.write.get(), most);
        for (ssize_t left = count; left > 0;) {
            const ssize_t sent = move_bytes(pipe.read.get(), to.get(), static_cast<size_t>(left));
            if (sent < 0) co_await to.writable();
            left -= std::max<ssize_t>(sent, 0);
        }
        return_pipe(std::move(pipe));
        if (count >= 0) co_return count;
    }
}

struct Link {
    Socket client, server;
    Inspector inspector;
    ClaimCheck check;
};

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
    for (size_t moved = 1; moved != 0;) moved = co_await forward(from, to, max_piece);
    shutdown(to.get(), SHUT_WR);
}

Task<> run(std::shared_ptr<Link> link, bool outward) {
    std::string refusal;
    try {
        co_await pump(*link, outward);
        co_return;
    } catch (const Denied& denial) {
        if (link->inspector.speaks_http()) refusal = http_failure("403 Forbidden", denial.what());
    } catch (const std::exception& error) {
        // Either the other direction has dealt with it, or a peer has gone after its last words.
        if (link->server.is_aborted()) co_return;
        policy::log(policy::Level::debug, error.what());
        if (const auto* failure = dynamic_cast<const sys::Error*>(&error);
            failure != nullptr && failure->code() == EPIPE && link.use_count() > 1)
            co_return;
    }
    link->server.abort();
    if (refusal.empty())
        link->client.abort();
    else
        co_await part_with(link->client, refusal);
}

} // namespace

void relay(Socket client, Socket server, Inspector inspector, ClaimCheck check) {
    const auto link = std::make_shared<Link>(
        Link{std::move(client), std::move(server), std::move(inspector), std::move(check)});
    for (const bool outward : {true, false}) start(run(link, outward));
}

std::string http_failure(const std::string& status, const std::string& reason) {
    const std::string body = sys::cat("agent-sandbox: ", sys::printable(reason), "\n");
    return sys::cat("HTTP/1.1 ", status,
                    "\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: ", body.size(),
                    "\r\nConnection: close\r\n\r\n", body);
}

Task<> part_with(Socket& client, std::string words) {
    co_await client.write(std::move(words));
    shutdown(client.get(), SHUT_WR);
    for (int round = 0; round < 100; ++round) {
        const std::string unread = co_await client.read(max_piece, Duration(1000));
        if (unread.empty()) break;
    }
}

} // namespace gateway
