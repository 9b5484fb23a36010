#include "gateway/io/io.hpp"

#include "audit/log.hpp"
#include "sys/error.hpp"

#include <cstring>
#include <thread>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <netinet/tcp.h>

namespace gateway {
namespace {

namespace asio = boost::asio;
constexpr size_t max_threads = 2048;

asio::io_context& loop() {
    static asio::io_context context(1);
    return context;
}

} // namespace

void start(Task<> task) {
    asio::co_spawn(loop(), std::move(task), [](const std::exception_ptr& failure) {
        try {
            if (failure) std::rethrow_exception(failure);
        } catch (const std::exception& error) {
            audit::log(audit::Level::debug, error.what());
        }
    });
}

void run() { loop().run(); }

Task<> pause(Duration time) {
    asio::steady_timer timer(loop(), time);
    co_await timer.async_wait(asio::use_awaitable);
}

Task<> yield() { co_await asio::post(loop(), asio::use_awaitable); }

// Each has a thread of its own, so that one that stalls holds up no other.
Task<> off_thread(std::function<void()> work) {
    static size_t running = 0;
    while (running == max_threads) co_await pause(Duration(10));
    asio::steady_timer done(loop(), asio::steady_timer::time_point::max());
    const std::jthread thread([&] {
        work();
        asio::post(loop(), [&] { done.cancel(); });
    });
    ++running;
    boost::system::error_code cancelled;
    co_await done.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    --running;
}

int errno_of(const std::exception& error) {
    const auto* ours = dynamic_cast<const sys::Error*>(&error);
    return ours == nullptr || ours->code() == 0 ? ECONNREFUSED : ours->code();
}

Socket::Socket(sys::Fd socket) : descriptor_(loop(), socket.release()) {
    // Nagle's algorithm has been applied by the sender already. These calls fail for UDP, which does no harm.
    const int on = 1;
    setsockopt(get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(get(), SOL_SOCKET, SO_OOBINLINE, &on, sizeof on);
}

Task<> Socket::wait(asio::posix::descriptor_base::wait_type type, Duration timeout) {
    if (aborted_) sys::fail("the connection was aborted");
    if (timeout == Duration{}) co_return co_await descriptor_.async_wait(type, asio::use_awaitable);
    // The timer's handler may be queued already when the wait ends.
    const auto signal = std::make_shared<asio::cancellation_signal>();
    asio::steady_timer timer(loop(), timeout);
    timer.async_wait([weak = std::weak_ptr(signal)](const auto& cancelled) {
        if (const auto alive = weak.lock(); alive && !cancelled) alive->emit(asio::cancellation_type::total);
    });
    auto token = asio::bind_cancellation_slot(signal->slot(), asio::use_awaitable);
    co_await descriptor_.async_wait(type, std::move(token));
}

Task<> Socket::readable(Duration timeout) { return wait(asio::posix::descriptor_base::wait_read, timeout); }

Task<> Socket::writable(Duration timeout) { return wait(asio::posix::descriptor_base::wait_write, timeout); }

void Socket::abort() {
    const linger at_once{1, 0};
    setsockopt(get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    aborted_ = true;
    descriptor_.cancel();
}

Task<std::string> Socket::read(size_t most, Duration timeout, int flags) {
    static std::array<char, 1U << 16> buffer;
    while (true) {
        const ssize_t count = recv(get(), buffer.data(), std::min(most, buffer.size()), flags);
        if (count >= 0) co_return std::string(buffer.data(), static_cast<size_t>(count));
        if (errno != EAGAIN) sys::fail_errno("cannot read from a connection");
        co_await readable(timeout);
    }
}

Task<std::string> Socket::read_exactly(size_t size, Duration timeout) {
    std::string bytes;
    while (bytes.size() < size) {
        const std::string more = co_await read(size - bytes.size(), timeout);
        if (more.empty()) sys::fail("the connection ended early");
        bytes += more;
    }
    co_return bytes;
}

Task<std::string> Socket::read_head(Duration timeout) {
    constexpr size_t max_size = 1U << 16;
    constexpr std::string_view ending = "\r\n\r\n";
    std::string head;
    while (!head.ends_with(ending)) {
        const std::string waiting = co_await read(max_size - head.size(), timeout, MSG_PEEK);
        if (waiting.empty()) sys::fail("an HTTP header is cut short, or too long");
        const size_t end = (head + waiting).find(ending);
        head += co_await read(end == std::string::npos ? waiting.size() : end + ending.size() - head.size(),
                              timeout);
    }
    co_return head;
}

Task<> Socket::write(std::string bytes) {
    while (!bytes.empty()) {
        const ssize_t count = send(get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (count < 0 && errno != EAGAIN) sys::fail_errno("cannot write to a connection");
        if (count < 0) co_await writable();
        if (count > 0) bytes.erase(0, static_cast<size_t>(count));
    }
}

Task<> Socket::connect(sys::IpEndpoint destination, Duration timeout) {
    // The client's own keepalives reach only the gateway.
    sys::set_option(get(), SOL_SOCKET, SO_KEEPALIVE);
    sys::set_option(get(), IPPROTO_TCP, TCP_KEEPIDLE, 60);
    sys::SocketAddress address(destination);
    if (::connect(get(), address.get(), address.size) == 0) co_return;
    if (errno == EINPROGRESS) {
        co_await writable(timeout);
        errno = sys::option_of(get(), SO_ERROR);
    }
    if (errno != 0) sys::fail_errno("cannot connect to ", destination.text());
}

Task<Socket> Socket::accept() {
    while (true) {
        sys::Fd connection(accept4(get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (connection) co_return Socket(std::move(connection));
        if (errno == EINVAL) sys::fail("the listener has been shut down");
        if (errno == EAGAIN)
            co_await readable();
        else
            co_await pause(Duration(100)); // out of descriptors
    }
}

void stop_pacing(Socket& socket) {
    constexpr std::string_view unpaced = "reno";
    setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, unpaced.data(), unpaced.size());
}

std::optional<Datagram> receive_datagram(int socket) {
    static std::array<char, 1U << 16> buffer;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(sockaddr_in6))> control{};
    sys::SocketAddress from;
    sys::SocketAddress to;
    iovec data{buffer.data(), buffer.size()};
    msghdr message{from.get(), from.size, &data, 1, control.data(), control.size(), 0};
    const ssize_t size = recvmsg(socket, &message, 0);
    if (size < 0) return std::nullopt;
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message))
        std::memcpy(&to.storage, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    return Datagram{from.endpoint().value_or(sys::IpEndpoint{}),
                    to.endpoint().value_or(sys::IpEndpoint{}),
                    {buffer.data(), static_cast<size_t>(size)}};
}

Task<> send_and_close(Socket& client, std::string message) {
    co_await client.write(std::move(message));
    shutdown(client.get(), SHUT_WR);
    for (int round = 0; round < 100; ++round) {
        const std::string unread = co_await client.read(SIZE_MAX, Duration(1000));
        if (unread.empty()) break;
    }
}

} // namespace gateway
