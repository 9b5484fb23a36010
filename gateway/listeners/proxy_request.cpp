#include "gateway/listeners/proxy_request.hpp"

#include "gateway/filter/inspector.hpp"
#include "policy/network/network.hpp"
#include "sys/error.hpp"

namespace gateway {
namespace {

// A SOCKS request is a version, a command, a zero, a kind of address, the address and a port.
constexpr char socks_connect = 1, socks_v4 = 1, socks_name = 3, socks_v6 = 4;
constexpr size_t address_start = 4, port_size = 2;

// The name goes into a request to the site's proxy, and to the resolver.
policy::Destination checked_destination(const std::string& host, std::uint16_t port) {
    policy::Destination destination = policy::Destination::of(host, port);
    if (port == 0 ||
        (!destination.address && (destination.name.empty() || !sys::is_made_of(destination.name, ".-"))))
        sys::fail("\"", host, "\" is not a host name and port");
    if (port == policy::dns_port)
        sys::fail("the proxy does not connect to name servers; give it the name instead");
    return destination;
}

// Empty if the line has no colon.
std::string name_of(const std::string& line) {
    const size_t colon = line.find(':');
    return colon == std::string::npos ? "" : sys::lower(line.substr(0, colon));
}

} // namespace

size_t socks_request_size(std::string_view start) {
    if (start.size() <= address_start) return address_start + 1;
    const char kind = start[address_start - 1];
    if (kind == socks_name)
        return address_start + 1 + static_cast<unsigned char>(start[address_start]) + port_size;
    if (kind != socks_v4 && kind != socks_v6) sys::fail("the SOCKS request has an unknown kind of address");
    return address_start + (kind == socks_v4 ? 4 : 16) + port_size;
}

policy::Destination parse_socks_request(std::string_view request) {
    if (request.size() != socks_request_size(request)) sys::fail("the SOCKS request is malformed");
    if (request[1] != socks_connect) sys::fail("the SOCKS proxy only connects");
    const std::string_view host = request.substr(address_start, request.size() - address_start - port_size);
    const std::string_view port = request.substr(request.size() - port_size);
    return checked_destination(request[address_start - 1] == socks_name
                                   ? std::string(host.substr(1))
                                   : sys::IpAddress::from_bytes(host).text(),
                               static_cast<std::uint16_t>(static_cast<unsigned char>(port[0]) << 8 |
                                                          static_cast<unsigned char>(port[1])));
}

ProxyRequest::ProxyRequest(const std::string& head)
    : lines_(sys::lines(head)), words_(sys::words(head.substr(0, head.find('\n')))),
      upgrades_(sys::lower(head).find("\nupgrade:") != std::string::npos) {
    if (words_.size() != 3) sys::fail("this is the sandbox's proxy, and that is no HTTP request");
    // Some servers end a line at a bare CR, and would find requests here that we do not.
    if (sys::replace_all(head, "\r\n", "").find_first_of("\r\n") != std::string::npos)
        sys::fail("a line of the request does not end in CRLF");
    // The next hop could take any other line for the end of this request, or for another.
    for (size_t i = 1; i + 1 < lines_.size(); ++i)
        if (name_of(lines_[i]).empty() || !sys::is_made_of(name_of(lines_[i]), "!#$%&'*+-.^`|~"))
            sys::fail("a line of the request is no header");
    tunnel = words_[0] == "CONNECT";
    if (!tunnel && !sys::lower(words_[1]).starts_with("http://"))
        sys::fail("this is the sandbox's proxy; ask it for an http:// URL, or to CONNECT");
    std::tie(authority_, path_) = tunnel ? std::pair(words_[1], std::string()) : split_url(words_[1]);
    const sys::HostAndPort target = sys::split_port(authority_).value_or(sys::HostAndPort{});
    destination = checked_destination(target.host, target.port.value_or(tunnel ? 0 : 80));
}

// The site's proxy must close after one request, and must not echo its password.
bool ProxyRequest::may_be_forwarded() const {
    return !tunnel && sys::lower(words_[0]) != "trace" && !upgrades_;
}

// The next hop closes after one response, since the next request may be for another host.
std::string ProxyRequest::next_head(const std::optional<std::string>& proxy_headers) const {
    std::string head = sys::cat(words_[0], " ", proxy_headers ? "http://" + authority_ : "",
                                path_.starts_with('/') ? "" : "/", path_, " ", words_[2],
                                "\r\nHost: ", authority_, "\r\n", proxy_headers.value_or(""));
    for (size_t i = 1; i + 1 < lines_.size(); ++i)
        if (const std::string name = name_of(lines_[i]);
            name != "host" && name != "connection" && !name.starts_with("proxy-"))
            head += lines_[i] + "\n";
    return sys::cat(head, "Connection: ", upgrades_ ? "upgrade" : "close", "\r\n\r\n");
}

} // namespace gateway
