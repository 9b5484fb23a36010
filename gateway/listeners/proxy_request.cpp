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

// The parser refuses every line that the next hop could take for the end of this request, or for another.
ProxyRequest::ProxyRequest(std::string bytes) {
    const auto head = MessageParser(MessageParser::Kind::request).take_head(bytes);
    if (!head || !bytes.empty()) sys::fail("this is the sandbox's proxy, and that is no HTTP request");
    head_ = *head;
    tunnel = head_.method == "CONNECT";
    if (!tunnel && !sys::lower(head_.target).starts_with("http://"))
        sys::fail("this is the sandbox's proxy; ask it for an http:// URL, or to CONNECT");
    std::tie(authority_, path_) = tunnel ? std::pair(head_.target, std::string()) : split_url(head_.target);
    const sys::HostAndPort target = sys::host_and_port(authority_);
    destination = checked_destination(target.host, target.port.value_or(tunnel ? 0 : 80));
}

// The site's proxy must close after one request, and must not echo its password.
bool ProxyRequest::may_be_forwarded() const {
    return !tunnel && sys::lower(head_.method) != "trace" && head_.all("upgrade").empty();
}

// The next hop closes after one response, since the next request may be for another host.
std::string ProxyRequest::next_head(const std::optional<std::string>& login) const {
    Head next = head_;
    next.target = sys::cat(login ? "http://" + authority_ : "", path_.starts_with('/') ? "" : "/", path_);
    std::erase_if(next.fields, [](const auto& field) {
        const std::string name = sys::lower(field.first);
        return name == "host" || name == "connection" || name.starts_with("proxy-");
    });
    if (login && !login->empty()) {
        next.fields.emplace(next.fields.begin(), "Proxy-Authorization", *login);
        next.set("accept-encoding", "identity"); // so that an error page can be checked for the password
    }
    next.fields.emplace(next.fields.begin(), "Host", authority_);
    next.fields.emplace_back("Connection", next.all("upgrade").empty() ? "close" : "upgrade");
    return next.text();
}

} // namespace gateway
