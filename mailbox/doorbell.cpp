#include "mailbox/doorbell.hpp"

#include "sys/ip.hpp"
#include "sys/socket.hpp"

#include <utility>

namespace mailbox {
namespace {

constexpr size_t most_at_once = 64;

struct Call {
    size_t doorbell = 0;
    sys::Fd socket;
};

// Which of a host's networks reaches it is not known, so each of its addresses is tried.
std::vector<Call> start_calls(const std::vector<Address>& doorbells, std::vector<Heard>& heard) {
    std::vector<Call> calls;
    for (size_t index = 0; index < doorbells.size(); ++index)
        for (const auto& text : doorbells[index].hosts) {
            const sys::IpAddress host = sys::ip(text.c_str());
            sys::SocketAddress address(sys::IpEndpoint{host, doorbells[index].port});
            sys::Fd socket = sys::ip_socket(host.family(), SOCK_STREAM);
            if (connect(socket.get(), address.get(), address.size) == 0 || errno == EINPROGRESS)
                calls.push_back({index, std::move(socket)});
            else if (errno != ECONNREFUSED)
                heard[index] = Heard::unknown;
        }
    return calls;
}

} // namespace

Doorbell::Doorbell(std::string token) : address{{}, 0, std::move(token)} {
    std::vector<sys::IpAddress> own = sys::own_addresses();
    const auto is_external = [](const sys::IpAddress& it) {
        return !it.is_loopback() && it.masked(10) != sys::ip("fe80::");
    };
    const bool only_v6 =
        std::ranges::any_of(own, is_external) &&
        std::ranges::none_of(own, [&](const auto& it) { return it.is_v4() && is_external(it); });
    std::erase_if(own, [&](const sys::IpAddress& it) { return it.is_v4() == only_v6 || !is_external(it); });
    if (own.empty()) own.push_back(sys::ip("127.0.0.1"));
    for (const auto& host : own) address.hosts.push_back(host.text());
    listener_ = sys::ip_listener({sys::ip(only_v6 ? "::" : "0.0.0.0"), 0}, SOCK_STREAM);
    address.port = sys::local_endpoint(listener_.get()).value_or(sys::IpEndpoint{}).port;
}

void Doorbell::answer(const std::function<void()>& look) const {
    std::vector<sys::Fd> callers;
    while (callers.size() < most_at_once)
        if (!callers.emplace_back(sys::accept_from(listener_.get()))) break;
    look();
    for (const auto& caller : callers)
        send(caller.get(), address.token.data(), address.token.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::vector<Heard> ring(const std::vector<Address>& doorbells, std::chrono::milliseconds timeout) {
    std::vector<Heard> heard(doorbells.size(), Heard::nobody_there);
    std::vector<Call> calls = start_calls(doorbells, heard);
    for (const auto deadline = std::chrono::steady_clock::now() + timeout; !calls.empty();) {
        std::vector<int> sockets(calls.size());
        std::ranges::transform(calls, sockets.begin(), [](const Call& it) { return it.socket.get(); });
        const auto ready = sys::wait_readable(sockets, std::chrono::ceil<std::chrono::milliseconds>(
                                                           deadline - std::chrono::steady_clock::now()));
        if (!ready) break;
        const size_t index = calls[*ready].doorbell;
        std::string token = doorbells[index].token;
        const ssize_t size = recv(sockets[*ready], token.data(), token.size(), 0);
        if (size < 0 && errno != ECONNREFUSED) heard[index] = Heard::unknown;
        calls.erase(calls.begin() + static_cast<long>(*ready));
        if (std::cmp_not_equal(size, token.size()) || token != doorbells[index].token) continue;
        heard[index] = Heard::yes;
        std::erase_if(calls, [&](const Call& it) { return it.doorbell == index; });
    }
    for (const auto& call : calls) heard[call.doorbell] = Heard::unknown;
    return heard;
}

} // namespace mailbox
