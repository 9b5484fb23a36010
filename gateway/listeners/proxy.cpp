#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "gateway/listeners/proxy_request.hpp"

namespace gateway {
namespace {

using namespace std::string_literals;
constexpr Duration timeout{30'000};
constexpr char socks_version = 5;

Task<policy::Destination> read_socks_request(Socket& client) {
    const std::string greeting = co_await client.read_exactly(2, timeout);
    co_await client.read_exactly(static_cast<unsigned char>(greeting[1]), timeout);
    const std::string no_authentication = "\5\0"s;
    co_await client.write(no_authentication);
    std::string request;
    while (request.size() < socks_request_size(request))
        request += co_await client.read_exactly(socks_request_size(request) - request.size(), timeout);
    co_return parse_socks_request(request);
}

std::string socks_reply(char code) { return sys::cat(socks_version, code, "\0\1\0\0\0\0\0\0"s); }

Task<> serve_socks(Gateway& gateway, Socket client, Origin origin) {
    constexpr char succeeded = 0;
    constexpr char not_allowed = 2;
    constexpr char unreachable = 4;
    char code = unreachable;
    try {
        const policy::Destination destination = co_await read_socks_request(client);
        Dialler::Outbound outbound = co_await dial_for(gateway, origin, destination);
        co_await client.write(socks_reply(succeeded));
        co_return pass_outward(gateway, std::move(client), std::move(outbound));
    } catch (const Denied&) {
        code = not_allowed;
    } catch (const sys::Error&) {
        code = unreachable;
    }
    co_await send_and_close(client, socks_reply(code));
}

Task<> forward_http(Gateway& gateway, Socket& client, Origin origin) {
    const std::string head = co_await client.read_head(timeout);
    const ProxyRequest request(head);

    const bool gets_secret = !request.tunnel && is_plain_server(gateway, request.destination);
    Dialler::Outbound outbound =
        co_await dial_for(gateway, origin, request.destination, !gets_secret && request.may_be_forwarded());
    if (gets_secret && outbound.gets_secrets)
        co_return pass_outward(gateway, std::move(client), std::move(outbound), request.next_head({}));
    const std::string next = request.tunnel ? "HTTP/1.1 200 Connection established\r\n\r\n"
                                            : request.next_head(outbound.proxy_login);
    Socket& receiver = request.tunnel ? client : outbound.socket;
    co_await receiver.write(next);
    if (request.tunnel) co_return pass_outward(gateway, std::move(client), std::move(outbound));
    relay_outward(gateway, std::move(client), std::move(outbound), next);
}

} // namespace

Task<> serve_proxy(Gateway& gateway, Socket client, Origin origin) {
    const std::string first = co_await client.read(1, timeout, MSG_PEEK);
    if (first.starts_with(socks_version)) co_return co_await serve_socks(gateway, std::move(client), origin);
    std::string failure;
    try {
        co_return co_await forward_http(gateway, client, origin);
    } catch (const Denied& denial) {
        failure = http_failure("403 Forbidden", denial.what());
    } catch (const sys::Error& error) {
        failure = http_failure("502 Bad Gateway", error.what());
    }
    co_await send_and_close(client, failure);
}

} // namespace gateway
