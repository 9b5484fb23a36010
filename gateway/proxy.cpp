#include "gateway/gateway.hpp"
#include "gateway/relay.hpp"
#include "sys/environment.hpp"

namespace gateway {
namespace {

using namespace std::string_literals;
constexpr Duration patience{30'000};
constexpr char socks_version = 5;

// The name goes into a request to the site's proxy, and to the resolver.
policy::Destination checked_destination(const std::string& host, std::uint16_t port) {
    policy::Destination destination = policy::Destination::of(host, port);
    const auto is_plain = [](char c) { return sys::is_name_character(c) || c == '.' || c == '-'; };
    if (port == 0 || (!destination.address &&
                      (destination.name.empty() || !std::ranges::all_of(destination.name, is_plain))))
        sys::fail("\"", host, "\" is not a host name and port");
    if (port == policy::dns_port)
        sys::fail("the proxy does not connect to name servers; give it the name instead");
    return destination;
}

Task<policy::Destination> read_socks_request(Socket& client) {
    constexpr char connect = 1;
    constexpr char v4 = 1;
    constexpr char name = 3;
    const std::string greeting = co_await client.read_exactly(2, patience);
    co_await client.read_exactly(static_cast<unsigned char>(greeting[1]), patience);
    const std::string no_authentication = "\5\0"s;
    co_await client.write(no_authentication);
    const std::string request = co_await client.read_exactly(4, patience);
    size_t size = request[3] == v4 ? 4 : 16;
    if (request[3] == name) {
        const std::string length = co_await client.read_exactly(1, patience);
        size = static_cast<unsigned char>(length[0]);
    }
    const std::string host = co_await client.read_exactly(size, patience);
    const std::string port = co_await client.read_exactly(2, patience);
    if (request[1] != connect) sys::fail("the SOCKS proxy only connects");
    co_return checked_destination(request[3] == name ? host : sys::IpAddress::from_bytes(host).text(),
                                  static_cast<std::uint16_t>(static_cast<unsigned char>(port[0]) << 8 |
                                                             static_cast<unsigned char>(port[1])));
}

std::string socks_reply(char code) { return sys::cat(socks_version, code, "\0\1\0\0\0\0\0\0"s); }

Task<> serve_socks(Gateway& gateway, Socket client) {
    constexpr char succeeded = 0;
    constexpr char not_allowed = 2;
    constexpr char unreachable = 4;
    char code = unreachable;
    try {
        const policy::Destination destination = co_await read_socks_request(client);
        Dialler::Line line = co_await gateway.dialler.dial(destination);
        co_await client.write(socks_reply(succeeded));
        co_return pass_outward(gateway, std::move(client), std::move(line));
    } catch (const Denied&) {
        code = not_allowed;
    } catch (const sys::Error&) {
        code = unreachable;
    }
    co_await part_with(client, socks_reply(code));
}

bool asks_for_upgrade(const std::string& head) {
    return sys::lower(head).find("\nupgrade:") != std::string::npos;
}

// The request as its next hop should get it. That closes after one response, since the next may be for
// another host.
std::string forwarded_head(const sys::Strings& lines, const std::string& authority, const std::string& path,
                           const Dialler::Line& line) {
    const sys::Strings words = sys::words(lines[0]);
    std::string head = sys::cat(words[0], " ", line.proxy_headers ? "http://" + authority : "",
                                path.starts_with('/') ? "" : "/", path, " ", words[2],
                                "\r\nHost: ", authority, "\r\n", line.proxy_headers.value_or(""));

    for (size_t i = 1; i + 1 < lines.size(); ++i) {
        const std::string name(sys::trim(sys::lower(lines[i].substr(0, lines[i].find(':')))));

        if (name != "host" && name != "connection" && !name.starts_with("proxy-"))
            head += sys::cat(sys::trim(lines[i]), "\r\n");
    }
    return sys::cat(head, "Connection: ", asks_for_upgrade(sys::join(lines, "\n")) ? "upgrade" : "close",
                    "\r\n\r\n");
}

Task<> forward_http(Gateway& gateway, Socket& client) {
    const std::string head = co_await client.read_head(patience);
    const sys::Strings lines = sys::lines(head);
    const sys::Strings words = sys::words(lines[0]);
    if (words.size() != 3) sys::fail("this is the sandbox's proxy, and that is no HTTP request");
    // Some servers end a line at a bare CR, and would find requests here that we do not.
    if (sys::replace_all(head, "\r\n", "").find_first_of("\r\n") != std::string::npos)
        sys::fail("a line of the request does not end in CRLF");
    const bool tunnel = words[0] == "CONNECT";
    if (!tunnel && !sys::lower(words[1]).starts_with("http://"))
        sys::fail("this is the sandbox's proxy; ask it for an http:// URL, or to CONNECT");
    const auto url = tunnel ? std::pair(words[1], ""s) : split_url(words[1]);
    const sys::HostAndPort target = sys::split_port(url.first).value_or(sys::HostAndPort{});
    const policy::Destination destination =
        checked_destination(target.host, target.port.value_or(tunnel ? 0 : 80));

    // The site's proxy must close after one request, and must not echo its password.
    const bool forwarded = !tunnel && sys::lower(words[0]) != "trace" && !asks_for_upgrade(head);
    Dialler::Line line = co_await gateway.dialler.dial(destination, forwarded);
    const std::string next = tunnel ? "HTTP/1.1 200 Connection established\r\n\r\n"
                                    : forwarded_head(lines, url.first, url.second, line);
    Socket& hearer = tunnel ? client : line.socket;
    co_await hearer.write(next);
    if (tunnel) co_return pass_outward(gateway, std::move(client), std::move(line));
    relay_outward(gateway, std::move(client), std::move(line), next);
}

} // namespace

Task<> serve_proxy(Gateway& gateway, Socket client) {
    const std::string first = co_await client.read(1, patience, MSG_PEEK);
    if (first.starts_with(socks_version)) co_return co_await serve_socks(gateway, std::move(client));
    std::string failure;
    try {
        co_return co_await forward_http(gateway, client);
    } catch (const Denied& denial) {
        failure = http_failure("403 Forbidden", denial.what());
    } catch (const sys::Error& error) {
        failure = http_failure("502 Bad Gateway", error.what());
    }
    co_await part_with(client, failure);
}

} // namespace gateway
