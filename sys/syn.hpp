// Holding back the first packet of a TCP connection, and answering it later. Meanwhile its client waits in
// connect, as it would for a distant server.
#pragma once

#include "sys/ip.hpp"

namespace sys {

struct Syn {
    IpEndpoint from, to;
    std::string header; // TCP's, with its options
};

// A SYN that is sent again has one of these as its urgent pointer, which is 0 in the kernel's own.
enum class SynTag : std::uint8_t { released = 1, not_diverted = 2 };
inline constexpr std::uint32_t syn_tag_offset = 18;
// What nftables marks a packet with, for watch_syns.
inline constexpr std::uint32_t diverted_mark = 1;

// These three need the network capabilities in the namespace.
//
// The listener drops each SYN that has no tag.
void hold_syns(int listener);
// A raw socket that gets a copy of each SYN without a tag: those for that endpoint, or with port 0, those
// with the mark. It can also send.
Fd watch_syns(const IpEndpoint& endpoint);
// One that can only send.
Fd raw_sender(int family);

// Empty if it is cut short. A raw socket for IPv4 receives a packet WITH_IP_HEADER.
std::string tcp_header_in(std::string_view packet, bool with_ip_header = false);

// Neither throws if the packet is not taken, since the client will repeat its SYN.
void release_syn(int raw, const Syn& syn, SynTag tag = SynTag::released);
// Makes the client's connect fail with ERROR if a packet can say that, and otherwise with ECONNREFUSED.
void refuse_syn(int raw, const Syn& syn, int error);

} // namespace sys
