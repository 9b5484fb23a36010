// The programs that confine the network of a cgroup. Connections are judged when they are made, and are
// denied, left alone or redirected to the gateway. Datagrams are judged as they leave, by their real headers.
//
// Built with BEFORE_5_8, they do without what Linux 5.3 lacks: denials are not reported, a connection is made
// before the gateway has reached its destination, and getpeername shows the gateway.
#include "policy/network/egress.h"

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <stdbool.h>

enum { REFUSE, PERMIT };
enum { FAMILY_V4 = 2 }; // AF_INET

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 20);
    __type(key, struct egress_rule);
    __type(value, __u32);
} verdicts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, EGRESS_PORTS);
    __type(key, __u32);
    __type(value, __u32);
} ports SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 13);
    __type(key, struct egress_flow);
    __type(value, struct egress_redirect);
} flows SEC(".maps");

#ifndef BEFORE_5_8
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 18);
} reports SEC(".maps");
enum { HOLD = REFUSE };
#else
#define bpf_ringbuf_output(ring, record, size, flags) (void)(record)
enum { HOLD = PERMIT };
#endif

// The sockets on which the step listens.
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} listeners SEC(".maps");

// The original destination of each socket that was redirected to the gateway.
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct egress_endpoint);
} destinations SEC(".maps");

static __always_inline struct egress_endpoint v4(__u32 address, __u32 port) {
    return (struct egress_endpoint){{0, 0, bpf_htonl(0xffff), address}, port};
}

static __always_inline struct egress_endpoint v6(const __u32 address[4], __u32 port) {
    return (struct egress_endpoint){{address[0], address[1], address[2], address[3]}, port};
}

static __always_inline bool is_v4(const struct egress_endpoint* it) {
    return (it->address[0] | it->address[1]) == 0 && it->address[2] == bpf_htonl(0xffff);
}

static __always_inline bool same(const struct egress_endpoint* a, const struct egress_endpoint* b) {
    return ((a->address[0] ^ b->address[0]) | (a->address[1] ^ b->address[1]) |
            (a->address[2] ^ b->address[2]) | (a->address[3] ^ b->address[3]) | (a->port ^ b->port)) == 0;
}

static __always_inline struct egress_endpoint gateway_for(const struct egress_endpoint* to, __u32 protocol) {
    const __u32 index = (is_v4(to) ? 0 : EGRESS_FOR_V6) + (protocol == IPPROTO_TCP ? 0 : EGRESS_FOR_UDP);
    const __u32* found = bpf_map_lookup_elem(&ports, &index);
    const __u32 port = found ? *found : 0;
    return index & EGRESS_FOR_V6 ? (struct egress_endpoint){{0, 0, 0, bpf_htonl(1)}, port}
                                 : v4(bpf_htonl(INADDR_LOOPBACK), port);
}

static __always_inline bool is_gateway(const struct egress_endpoint* to, __u32 protocol) {
    const struct egress_endpoint gateway = gateway_for(to, protocol);
    return same(to, &gateway);
}

static __always_inline __u32 judge(const struct egress_endpoint* to) {
    struct egress_rule key = {
        EGRESS_PORT_BITS + 128, to->port, {to->address[0], to->address[1], to->address[2], to->address[3]}};
    const __u32* verdict = bpf_map_lookup_elem(&verdicts, &key);
    key.port = 0;
    if (!verdict) verdict = bpf_map_lookup_elem(&verdicts, &key);
    return verdict ? *verdict : EGRESS_DENIED;
}

static __always_inline int deny(const struct egress_endpoint* to, __u32 protocol) {
    struct egress_report denial = {{{}, protocol, 0}, *to, false};
    bpf_ringbuf_output(&reports, &denial, sizeof denial, 0);
    return REFUSE;
}

enum listener { NO_LISTENER, OWN_LISTENER, FOREIGN_LISTENER };

// Who on this host would take a connection. The source decides among listeners that share a port.
static __always_inline enum listener listener_for(void* context, const struct egress_endpoint* from,
                                                  const struct egress_endpoint* to) {
    struct bpf_sock_tuple tuple = {};
    struct bpf_sock* found = 0;
    // Connecting to the unspecified address reaches the loopback.
    if (is_v4(to)) {
        tuple.ipv4.saddr = from->address[3];
        tuple.ipv4.daddr = to->address[3] ? to->address[3] : bpf_htonl(INADDR_LOOPBACK);
        tuple.ipv4.sport = bpf_htons(from->port);
        tuple.ipv4.dport = bpf_htons(to->port);
        found = bpf_sk_lookup_tcp(context, &tuple, sizeof tuple.ipv4, BPF_F_CURRENT_NETNS, 0);
    } else {
        __builtin_memcpy(tuple.ipv6.saddr, from->address, sizeof from->address);
        __builtin_memcpy(tuple.ipv6.daddr, to->address, sizeof to->address);
        if ((to->address[0] | to->address[1] | to->address[2] | to->address[3]) == 0)
            tuple.ipv6.daddr[3] = bpf_htonl(1);
        tuple.ipv6.sport = bpf_htons(from->port);
        tuple.ipv6.dport = bpf_htons(to->port);
        found = bpf_sk_lookup_tcp(context, &tuple, sizeof tuple.ipv6, BPF_F_CURRENT_NETNS, 0);
    }
    if (!found) return NO_LISTENER;
    const bool is_own = bpf_sk_storage_get(&listeners, found, 0, 0) != 0;
    bpf_sk_release(found);
    return is_own ? OWN_LISTENER : FOREIGN_LISTENER;
}

// Changes TO if the gateway is to have this.
static __always_inline int redirect(struct bpf_sock_addr* call, struct egress_endpoint* to) {
    const __u32 protocol = call->protocol;
    if (to->port == 0 && to->address[3] == bpf_htonl(EGRESS_SINKHOLE)) return REFUSE;
    const __u32 verdict = judge(to);
    if (protocol == IPPROTO_TCP ? verdict == EGRESS_DIRECT : verdict != EGRESS_RESOLVER) return PERMIT;
    if (verdict == EGRESS_DENIED) return deny(to, protocol);
    if (verdict == EGRESS_LOCAL) {
        const struct egress_endpoint anyone = {};
        const enum listener listener = listener_for(call, &anyone, to);
        // Nobody listens, so connect to port 0, which is refused. A server that starts just now is then not
        // reached unchecked.
        if (listener == NO_LISTENER) to->port = 0;
        if (listener != FOREIGN_LISTENER) return PERMIT;
    }
    struct egress_endpoint* destination =
        bpf_sk_storage_get(&destinations, call->sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
    if (!destination) return REFUSE;
    *destination = *to;
    *to = gateway_for(to, protocol);
    return PERMIT;
}

// Changes PEER back if it is the gateway.
static __always_inline int restore_peer(struct bpf_sock_addr* call, struct egress_endpoint* peer) {
    const struct egress_endpoint* destination = bpf_sk_storage_get(&destinations, call->sk, 0, 0);
    if (destination && is_gateway(peer, call->protocol)) *peer = *destination;
    return PERMIT;
}

// The kernel wants a program for each call and family.
#define FOR_BOTH_FAMILIES(name, action)                                                                      \
    SEC("cgroup/" #name "4") int name##4(struct bpf_sock_addr * call) {                                      \
        struct egress_endpoint it = v4(call->user_ip4, bpf_ntohs(call->user_port));                          \
        if (action(call, &it) == REFUSE) return REFUSE;                                                      \
        call->user_ip4 = it.address[3];                                                                      \
        call->user_port = bpf_htons(it.port);                                                                \
        return PERMIT;                                                                                       \
    }                                                                                                        \
    SEC("cgroup/" #name "6") int name##6(struct bpf_sock_addr * call) {                                      \
        struct egress_endpoint it = {                                                                        \
            {call->user_ip6[0], call->user_ip6[1], call->user_ip6[2], call->user_ip6[3]},                    \
            bpf_ntohs(call->user_port)};                                                                     \
        if (action(call, &it) == REFUSE) return REFUSE;                                                      \
        call->user_ip6[0] = it.address[0];                                                                   \
        call->user_ip6[1] = it.address[1];                                                                   \
        call->user_ip6[2] = it.address[2];                                                                   \
        call->user_ip6[3] = it.address[3];                                                                   \
        call->user_port = bpf_htons(it.port);                                                                \
        return PERMIT;                                                                                       \
    }

FOR_BOTH_FAMILIES(connect, redirect)
FOR_BOTH_FAMILIES(sendmsg, redirect)
FOR_BOTH_FAMILIES(recvmsg, restore_peer)
#ifndef BEFORE_5_8
FOR_BOTH_FAMILIES(getpeername, restore_peer)
#endif

SEC("sockops") int note_socket(struct bpf_sock_ops* event) {
    struct bpf_sock* socket = event->sk;
    if (event->op == BPF_SOCK_OPS_TCP_LISTEN_CB && socket)
        bpf_sk_storage_get(&listeners, socket, 0, BPF_SK_STORAGE_GET_F_CREATE);
    if (event->op != BPF_SOCK_OPS_ACTIVE_ESTABLISHED_CB || !socket ||
        !bpf_sk_storage_get(&destinations, socket, 0, 0))
        return PERMIT;
    const volatile struct bpf_sock_ops* fields = event; // the verifier wants each to be read by itself
    const __u32 address = fields->local_ip4;
    struct egress_flow flow = {
        {{fields->local_ip6[0], fields->local_ip6[1], fields->local_ip6[2], fields->local_ip6[3]},
         fields->local_port},
        IPPROTO_TCP,
        0};
    if (fields->family == FAMILY_V4) flow.endpoint = v4(address, flow.endpoint.port);
    struct egress_redirect* found = bpf_map_lookup_elem(&flows, &flow);
    if (found) found->is_connected = true;
    return PERMIT;
}

// Returns whether it is plain TCP, UDP or ICMP. An option or an extension header could name another route.
static __always_inline bool read_packet(struct __sk_buff* packet, struct egress_flow* flow,
                                        struct egress_endpoint* to) {
    __u32 size = 0;
    if (packet->protocol == bpf_htons(ETH_P_IP)) {
        struct iphdr header;
        size = sizeof header;
        if (bpf_skb_load_bytes(packet, 0, &header, size) < 0) return false;
        *flow = (struct egress_flow){v4(header.saddr, 0), header.protocol, 0};
        *to = v4(header.daddr, 0);
        if (header.ihl * 4 != size) return false;
    } else {
        struct ipv6hdr header;
        size = sizeof header;
        if (bpf_skb_load_bytes(packet, 0, &header, size) < 0) return false;
        *flow = (struct egress_flow){v6(header.saddr.s6_addr32, 0), header.nexthdr, 0};
        *to = v6(header.daddr.s6_addr32, 0);
    }
    if (flow->protocol != IPPROTO_TCP && flow->protocol != IPPROTO_UDP)
        return flow->protocol == IPPROTO_ICMP || flow->protocol == IPPROTO_ICMPV6;
    __u16 words[2];
    if (bpf_skb_load_bytes(packet, size, words, sizeof words) < 0) return false;
    flow->endpoint.port = bpf_ntohs(words[0]);
    to->port = bpf_ntohs(words[1]);
    enum { UDP_HEADER = 8 };
    if (flow->protocol == IPPROTO_UDP) bpf_skb_load_bytes(packet, size + UDP_HEADER, &flow->query, 2);
    return true;
}

// A SYN is dropped here. Root sends it on once the gateway has reached the destination.
static __always_inline int to_gateway(struct __sk_buff* packet, const struct egress_flow* flow,
                                      const struct egress_endpoint* destination,
                                      const struct egress_endpoint* gateway) {
    struct egress_redirect redirect = {*destination, *gateway, false, {}};
    const __u32 start =
        packet->protocol == bpf_htons(ETH_P_IP) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
    // In words, since the verifier wants each size to be known. Reading past the end gives zeros.
#pragma unroll
    for (__u32 at = 0; at < sizeof redirect.syn; at += 4)
        bpf_skb_load_bytes(packet, start + at, &redirect.syn[at], 4);
    if (bpf_map_update_elem(&flows, flow, &redirect, BPF_ANY) != 0) return REFUSE;
    if (flow->protocol != IPPROTO_TCP) return PERMIT;
    struct egress_report held = {*flow, *destination, true};
    bpf_ringbuf_output(&reports, &held, sizeof held, 0);
    return HOLD;
}

SEC("cgroup_skb/egress") int filter_packet(struct __sk_buff* packet) {
    struct bpf_sock* socket = packet->sk;
    if (socket) socket = bpf_sk_fullsock(socket);
    if (!socket) return REFUSE;
    if (socket->protocol == IPPROTO_TCP && socket->state != BPF_TCP_SYN_SENT) return PERMIT;

    struct egress_flow flow = {};
    struct egress_endpoint to = {};
    if (!read_packet(packet, &flow, &to)) return deny(&to, flow.protocol);
    const struct egress_endpoint* destination = bpf_sk_storage_get(&destinations, socket, 0, 0);
    if (destination && is_gateway(&to, flow.protocol)) return to_gateway(packet, &flow, destination, &to);
    const __u32 verdict = judge(&to);
    if (verdict == EGRESS_DIRECT || (verdict == EGRESS_RELAYED && flow.protocol == IPPROTO_UDP))
        return PERMIT;
    if (verdict != EGRESS_LOCAL) return deny(&to, flow.protocol);
    if (flow.protocol != IPPROTO_TCP || to.port == 0) return PERMIT;
    enum listener listener = listener_for(packet, &flow.endpoint, &to);
    // A TIME_WAIT socket of an earlier connection from the same port would be found instead of the listener.
    flow.endpoint.port = 0;
    if (listener == NO_LISTENER) listener = listener_for(packet, &flow.endpoint, &to);
    return listener == OWN_LISTENER ? PERMIT : deny(&to, flow.protocol);
}
