#include "sys/ip.hpp"

#include "sys/error.hpp"

#include <cstring>
#include <memory>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>

namespace sys {
namespace {

constexpr std::string_view mapped_prefix{"\0\0\0\0\0\0\0\0\0\0\xff\xff", 12};

template <class T>
std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

} // namespace

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
    if (includes(text, '\0')) return std::nullopt;
    if (in_addr v4{}; inet_pton(AF_INET, text.c_str(), &v4) == 1) return from_bytes(bytes_of(v4));
    if (in6_addr v6{}; inet_pton(AF_INET6, text.c_str(), &v6) == 1) return from_bytes(bytes_of(v6));
    return std::nullopt;
}

IpAddress IpAddress::from_bytes(std::string_view raw) {
    IpAddress address;
    cat(raw.size() == sizeof(in_addr) ? mapped_prefix : "", raw)
        .copy(reinterpret_cast<char*>(address.bytes.data()), address.bytes.size());
    return address;
}

bool IpAddress::is_v4() const { return bytes_of(bytes).starts_with(mapped_prefix); }

std::string_view IpAddress::raw() const { return bytes_of(bytes).substr(is_v4() ? mapped_prefix.size() : 0); }

std::string IpAddress::text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(family(), &bytes.at(bytes.size() - raw().size()), text.data(), text.size());
}

bool IpAddress::is_unspecified() const { return raw().find_first_not_of('\0') == std::string_view::npos; }

bool IpAddress::is_loopback() const {
    return is_unspecified() || (is_v4() ? raw()[0] == 127 : *this == ip("::1"));
}

IpAddress IpAddress::masked(unsigned bits) const {
    IpAddress result = *this;
    for (auto& byte : result.bytes) {
        const unsigned kept = std::min(bits, 8U);
        byte &= static_cast<unsigned char>(0xff00U >> kept);
        bits -= kept;
    }
    return result;
}

IpAddress ip(const char* text) { return IpAddress::parse(text).value_or(IpAddress{}); }

std::string IpEndpoint::text() const {
    return address.is_v4() ? cat(address.text(), ":", port) : cat("[", address.text(), "]:", port);
}

SocketAddress::SocketAddress(const IpEndpoint& endpoint, int family) {
    if (endpoint.address.is_v4() && family != AF_INET6) {
        sockaddr_in v4{AF_INET, htons(endpoint.port), {}, {}};
        endpoint.address.raw().copy(reinterpret_cast<char*>(&v4.sin_addr), sizeof v4.sin_addr);
        std::memcpy(&storage, &v4, size = sizeof v4);
    } else {
        sockaddr_in6 v6{AF_INET6, htons(endpoint.port), 0, {}, 0};
        std::memcpy(&v6.sin6_addr, endpoint.address.bytes.data(), sizeof v6.sin6_addr);
        std::memcpy(&storage, &v6, size = sizeof v6);
    }
}

std::optional<IpEndpoint> SocketAddress::endpoint() const {
    if (storage.ss_family == AF_INET) {
        const auto* v4 = reinterpret_cast<const sockaddr_in*>(&storage);
        return IpEndpoint{IpAddress::from_bytes(bytes_of(v4->sin_addr)), ntohs(v4->sin_port)};
    }
    if (storage.ss_family != AF_INET6) return std::nullopt;
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(&storage);
    return IpEndpoint{IpAddress::from_bytes(bytes_of(v6->sin6_addr)), ntohs(v6->sin6_port)};
}

std::optional<std::uint16_t> to_port(std::string_view text) {
    const auto number = to_number(text);
    if (!number || *number == 0 || *number > UINT16_MAX) return std::nullopt;
    return static_cast<std::uint16_t>(*number);
}

std::optional<HostAndPort> split_port(std::string_view text) {
    std::string_view host = text;
    std::string_view rest;
    if (const size_t close = text.find(']'); text.starts_with('[') && close != std::string_view::npos) {
        host = text.substr(1, close - 1);
        rest = text.substr(close + 1);
    } else if (std::ranges::count(text, ':') == 1) {
        host = text.substr(0, text.find(':'));
        rest = text.substr(host.size());
    }
    const auto port = rest.starts_with(':') ? to_port(rest.substr(1)) : std::nullopt;
    if (!rest.empty() && !port) return std::nullopt;
    return HostAndPort{std::string(host), port};
}

Fd ip_socket(int family, int type) {
    return checked_fd(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "cannot make a socket");
}

Fd ip_listener(const IpEndpoint& endpoint, int type, bool transparent) {
    Fd socket = ip_socket(endpoint.address.family(), type);
    const bool v4 = endpoint.address.is_v4();
    // With UDP, this lets anyone bind the same port.
    if (type == SOCK_STREAM || transparent) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR);
    if (transparent) set_option(socket.get(), v4 ? SOL_IP : SOL_IPV6, v4 ? IP_TRANSPARENT : IPV6_TRANSPARENT);
    if (transparent && type == SOCK_DGRAM)
        set_option(socket.get(), v4 ? SOL_IP : SOL_IPV6, v4 ? IP_RECVORIGDSTADDR : IPV6_RECVORIGDSTADDR);
    SocketAddress address(endpoint);
    if (bind(socket.get(), address.get(), address.size) < 0 ||
        (type == SOCK_STREAM && listen(socket.get(), SOMAXCONN) < 0))
        fail_errno("cannot listen on ", endpoint.text());
    return socket;
}

bool keep_on_loopback(int socket) { return setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2) == 0; }

bool has_ipv6() {
    return error_of([] { ip_listener({ip("::1"), 0}, SOCK_DGRAM); }).empty();
}

void set_option(int socket, int level, int name, int value) {
    check(setsockopt(socket, level, name, &value, sizeof value), "cannot set a socket option");
}

int option_of(int socket, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    check(getsockopt(socket, SOL_SOCKET, name, &value, &size), "cannot read a socket option");
    return value;
}

std::optional<IpEndpoint> local_endpoint(int socket) {
    SocketAddress address;
    return getsockname(socket, address.get(), &address.size) == 0 ? address.endpoint() : std::nullopt;
}

std::optional<IpEndpoint> peer_endpoint(int socket) {
    SocketAddress address;
    return getpeername(socket, address.get(), &address.size) == 0 ? address.endpoint() : std::nullopt;
}

std::vector<IpAddress> own_addresses() {
    ifaddrs* list = nullptr;
    if (getifaddrs(&list) < 0) return {};
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
    std::vector<IpAddress> addresses;
    for (; list != nullptr; list = list->ifa_next) {
        if (list->ifa_addr == nullptr) continue;
        SocketAddress address;
        std::memcpy(&address.storage, list->ifa_addr,
                    list->ifa_addr->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr));
        if (const auto endpoint = address.endpoint()) addresses.push_back(endpoint->address);
    }
    return addresses;
}

std::vector<IpAddress> look_up(const std::string& name) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* list = nullptr;
    if (getaddrinfo(name.c_str(), nullptr, &hints, &list) != 0) return {};
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
    std::vector<IpAddress> addresses;
    for (; list != nullptr; list = list->ai_next) {
        SocketAddress address;
        std::memcpy(&address.storage, list->ai_addr, list->ai_addrlen);
        if (const auto endpoint = address.endpoint()) addresses.push_back(endpoint->address);
    }
    return addresses;
}

} // namespace sys
