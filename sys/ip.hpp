// Internet addresses and sockets.
#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

#include <array>

#include <netinet/in.h>

namespace sys {

// An IPv4 address is held in its IPv4-mapped form, so that it has only one.
struct IpAddress {
    std::array<unsigned char, 16> bytes{};

    static std::optional<IpAddress> parse(const std::string& text);
    // From 4 or 16 bytes in network order.
    static IpAddress from_bytes(std::string_view raw);

    [[nodiscard]] bool is_v4() const;
    [[nodiscard]] int family() const { return is_v4() ? AF_INET : AF_INET6; }
    [[nodiscard]] std::string_view raw() const; // 4 or 16 bytes
    [[nodiscard]] std::string text() const;
    [[nodiscard]] bool is_unspecified() const;
    // Connecting to the unspecified address reaches the loopback too.
    [[nodiscard]] bool is_loopback() const;
    // With all but the first BITS of its 128 cleared.
    [[nodiscard]] IpAddress masked(unsigned bits) const;

    auto operator<=>(const IpAddress&) const = default;
};

// For addresses in the source code.
IpAddress ip(const char* text);

struct IpEndpoint {
    IpAddress address;
    std::uint16_t port = 0;

    [[nodiscard]] std::string text() const;
    auto operator<=>(const IpEndpoint&) const = default;
};

// As system calls take it.
struct SocketAddress {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;

    SocketAddress() = default;
    // An AF_INET6 socket can take an IPv4 address.
    explicit SocketAddress(const IpEndpoint& endpoint, int family = AF_UNSPEC);

    [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
    // None for other families.
    [[nodiscard]] std::optional<IpEndpoint> endpoint() const;
};

struct HostAndPort {
    std::string host; // without brackets
    std::optional<std::uint16_t> port;
};
// HOST, HOST:PORT, V6 or [V6]:PORT. None if the port is malformed.
std::optional<HostAndPort> split_port(std::string_view text);
// The same, with an empty host instead.
inline HostAndPort host_and_port(std::string_view text) { return split_port(text).value_or(HostAndPort{}); }
std::optional<std::uint16_t> to_port(std::string_view text);

// Each is non-blocking.
Fd ip_socket(int family, int type);
// Binds, and listens if it is a stream socket. A transparent one can take any address.
Fd ip_listener(const IpEndpoint& endpoint, int type, bool transparent = false);

// Keeps the socket to the loopback device. Two such sockets can meet at any IPv4 address of this host's, and
// no other host can reach them. Returns whether the kernel has taken it.
bool keep_on_loopback(int socket);

// Whether this network namespace has ::1.
bool has_ipv6();
void set_option(int socket, int level, int name, int value = 1);
int option_of(int socket, int name);
std::optional<IpEndpoint> local_endpoint(int socket);
std::optional<IpEndpoint> peer_endpoint(int socket);

// Those of this host's interfaces.
std::vector<IpAddress> own_addresses();
// Through the name service, which may block. Empty if the name is unknown.
std::vector<IpAddress> look_up(const std::string& name);

} // namespace sys
