#include "sys/syn.hpp"

#include <linux/filter.h>

namespace sys {
namespace {

using namespace std::string_literals;
using Filter = std::vector<sock_filter>;

constexpr size_t least_header_size = 20, flags_offset = 13;
constexpr std::uint32_t syn_flag = 0x02, reset_flag = 0x04, ack_flag = 0x10, whole_packet = ~0U;

void attach(int socket, Filter filter) {
    const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
    check(setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program),
          "cannot filter a socket");
}

// Returns IF_SO for a SYN without a tag, whose header starts at the index register.
Filter for_fresh_syn(std::uint32_t if_so, std::uint32_t otherwise) {
    return {{BPF_LD | BPF_B | BPF_IND, 0, 0, flags_offset},
            {BPF_ALU | BPF_AND | BPF_K, 0, 0, syn_flag | ack_flag},
            {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, syn_flag},
            {BPF_LD | BPF_H | BPF_IND, 0, 0, syn_tag_offset},
            {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0},
            {BPF_RET | BPF_K, 0, 0, if_so},
            {BPF_RET | BPF_K, 0, 0, otherwise}};
}

Fd raw_socket(int family, int protocol) {
    Fd raw = checked_fd(socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol),
                        "cannot make a raw socket");
    set_option(raw.get(), family == AF_INET ? SOL_IP : SOL_IPV6,
               family == AF_INET ? IP_HDRINCL : IPV6_HDRINCL);
    return raw;
}

std::string big_endian(size_t number, size_t size) {
    std::string bytes;
    while (size-- > 0) bytes += static_cast<char>(number >> 8 * size);
    return bytes;
}

size_t number_at(std::string_view bytes, size_t offset, size_t size) {
    size_t number = 0;
    for (const unsigned char byte : bytes.substr(offset, size)) number = number << 8 | byte;
    return number;
}

// The kernel fills in the checksum of IPv4's own header.
std::string ip_header(const IpAddress& from, const IpAddress& to, char protocol, size_t size) {
    constexpr char hops = 64;
    return cat(from.is_v4() ? cat("\x45\0"s, big_endian(20 + size, 2), "\0\0\0\0"s, hops, protocol, "\0\0"s)
                            : cat("\x60\0\0\0"s, big_endian(size, 2), protocol, hops),
               from.raw(), to.raw());
}

// The PAYLOAD has an even size.
void send_packet(int raw, const IpAddress& from, const IpAddress& to, char protocol, std::string payload) {
    const size_t checksum_offset = protocol == IPPROTO_TCP ? 16 : 2;
    std::string summed = payload.replace(checksum_offset, 2, 2, '\0');
    if (protocol != IPPROTO_ICMP)
        summed += cat(from.raw(), to.raw(), '\0', protocol, big_endian(payload.size(), 2));
    size_t sum = 0;
    for (size_t at = 0; at < summed.size(); at += 2) sum += number_at(summed, at, 2);
    while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
    payload.replace(checksum_offset, 2, big_endian(~sum, 2));

    const std::string packet = ip_header(from, to, protocol, payload.size()) + payload;
    SocketAddress address({to, 0});
    sendto(raw, packet.data(), packet.size(), 0, address.get(), address.size);
}

// The code of ICMP's "destination unreachable" that becomes that errno.
std::optional<char> unreachable_code(int error, bool is_v4) {
    if (error == ENETUNREACH || error == EADDRNOTAVAIL || error == EAFNOSUPPORT) return 0;
    if (error == EHOSTUNREACH) return is_v4 ? 1 : 3;
    return error == EACCES && !is_v4 ? std::optional<char>(1) : std::nullopt;
}

} // namespace

void hold_syns(int listener) { attach(listener, for_fresh_syn(0, whole_packet)); }

Fd watch_syns(const IpEndpoint& endpoint) {
    const bool is_v4 = endpoint.address.is_v4();
    Fd raw = raw_socket(endpoint.address.family(), IPPROTO_TCP);
    Filter filter;
    // Only with IPv4 does the packet start with IP's header.
    if (is_v4) filter.push_back({BPF_LDX | BPF_B | BPF_MSH, 0, 0, 0});
    filter.push_back(endpoint.port == 0 ? sock_filter{BPF_LD | BPF_W | BPF_ABS, 0, 0,
                                                      static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_MARK)}
                                        : sock_filter{BPF_LD | BPF_H | BPF_IND, 0, 0, 2});
    append(filter, {{BPF_JMP | BPF_JEQ | BPF_K, 1, 0, endpoint.port == 0 ? diverted_mark : endpoint.port},
                    {BPF_RET | BPF_K, 0, 0, 0}});
    append(filter, for_fresh_syn(whole_packet, 0));
    attach(raw.get(), filter);
    set_option(raw.get(), is_v4 ? SOL_IP : SOL_IPV6, is_v4 ? IP_RECVORIGDSTADDR : IPV6_RECVORIGDSTADDR);
    set_option(raw.get(), SOL_SOCKET, SO_RCVBUF, 4 << 20);
    if (SocketAddress address({endpoint.address, 0}); endpoint.port != 0)
        check(bind(raw.get(), address.get(), address.size), "cannot watch ", endpoint.text());
    // The sandbox may be running, and then other packets have come before the filter.
    while (recv(raw.get(), nullptr, 0, 0) == 0) continue;
    return raw;
}

Fd raw_sender(int family) { return raw_socket(family, IPPROTO_RAW); }

std::string tcp_header_in(std::string_view packet, bool with_ip_header) {
    if (with_ip_header) packet.remove_prefix(std::min(packet.size(), (number_at(packet, 0, 1) & 15) * 4));
    const size_t size = packet.size() < least_header_size ? 0 : number_at(packet, 12, 1) / 16 * 4;
    return size < least_header_size || size > packet.size() ? "" : std::string(packet.substr(0, size));
}

void release_syn(int raw, const Syn& syn, SynTag tag) {
    std::string header = syn.header;
    header.replace(syn_tag_offset, 2, big_endian(static_cast<size_t>(tag), 2));
    send_packet(raw, syn.from.address, syn.to.address, IPPROTO_TCP, header);
}

void refuse_syn(int raw, const Syn& syn, int error) {
    const auto& [from, to, header] = syn;
    const bool is_v4 = to.address.is_v4();
    if (const auto code = unreachable_code(error, is_v4))
        send_packet(raw, from.address, from.address, is_v4 ? char{IPPROTO_ICMP} : char{IPPROTO_ICMPV6},
                    cat(is_v4 ? '\3' : '\1', *code, std::string(6, '\0'),
                        ip_header(from.address, to.address, IPPROTO_TCP, header.size()), header));
    else
        send_packet(raw, to.address, from.address, IPPROTO_TCP,
                    cat(header.substr(2, 2), header.substr(0, 2), big_endian(0, 4),
                        big_endian(number_at(header, 4, 4) + 1, 4), '\x50',
                        big_endian(reset_flag | ack_flag, 1), std::string(6, '\0')));
}

} // namespace sys
