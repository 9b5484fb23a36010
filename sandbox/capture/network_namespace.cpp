#include "sandbox/capture/network_namespace.hpp"

#include "sandbox/capture/netlink.hpp"
#include "sys/error.hpp"
#include "sys/syn.hpp"

#include <set>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>

namespace sandbox {
namespace {

using namespace netlink;

constexpr int loopback_index = 1;
constexpr const char* table = "agent-sandbox";

struct Family {
    const char* loopback;
    size_t loopback_size; // of the prefix that all such addresses have
    const char* own;      // resolvers ask for a family only if it has an address besides the loopback's
    std::uint32_t destination_offset;
};

std::vector<Family> families() {
    std::vector<Family> families{{"127.0.0.1", 1, policy::own_address, 16}};
    if (sys::has_ipv6()) families.push_back({"::1", 16, policy::own_address_v6, 24});
    return families;
}

std::string add_address(const sys::IpAddress& own) {
    const ifaddrmsg address{static_cast<std::uint8_t>(own.family()),
                            static_cast<std::uint8_t>(own.raw().size() * 8), IFA_F_NODAD, RT_SCOPE_UNIVERSE,
                            loopback_index};
    return message(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE,
                   bytes(address) + attribute(IFA_LOCAL, own.raw()));
}

std::string add_address_and_route(const sys::IpAddress& own) {
    const rtmsg route{.rtm_family = static_cast<std::uint8_t>(own.family()),
                      .rtm_table = RT_TABLE_LOCAL,
                      .rtm_protocol = RTPROT_BOOT,
                      .rtm_scope = RT_SCOPE_HOST,
                      .rtm_type = RTN_LOCAL};
    return add_address(own) + message(RTM_NEWROUTE, NLM_F_CREATE,
                                      bytes(route) + attribute(RTA_OIF, bytes(loopback_index)) +
                                          attribute(RTA_PREFSRC, own.raw()));
}

std::string expression(const char* name, const std::string& data) {
    return nested(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, data));
}

std::string equals(std::string_view value) {
    return expression("cmp", number(NFTA_CMP_SREG, NFT_REG_1) + number(NFTA_CMP_OP, NFT_CMP_EQ) +
                                 nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, value)));
}

std::string packet_has(std::uint32_t header, std::uint32_t offset, std::string_view value) {
    return expression("payload", number(NFTA_PAYLOAD_DREG, NFT_REG_1) + number(NFTA_PAYLOAD_BASE, header) +
                                     number(NFTA_PAYLOAD_OFFSET, offset) +
                                     number(NFTA_PAYLOAD_LEN, static_cast<std::uint32_t>(value.size()))) +
           equals(value);
}

std::string load(std::uint32_t target, const std::string& data) {
    return expression("immediate", number(NFTA_IMMEDIATE_DREG, target) + nested(NFTA_IMMEDIATE_DATA, data));
}

std::string verdict(std::uint32_t code) {
    return load(NFT_REG_VERDICT, nested(NFTA_DATA_VERDICT, number(NFTA_VERDICT_CODE, code)));
}

std::string is_tcp() {
    return expression("meta", number(NFTA_META_DREG, NFT_REG_1) + number(NFTA_META_KEY, NFT_META_L4PROTO)) +
           equals(bytes(std::uint8_t{IPPROTO_TCP}));
}

// In nft's words, for each family, where DIVERT is "tproxy to LOOPBACK:PORT mark set MARK accept":
//     tcp urgptr NOT_DIVERTED accept    the gateway has found a server inside, under the host's address
//     th dport 53 DIVERT                the host's resolver may be on its loopback
//     daddr { LOOPBACK, OWN } accept
//     DIVERT                            it fails for the later packets to such a server
//     l4proto tcp accept
//     drop                              or ping would seem to reach every host
std::string add_rules(const Family& family, const sys::Strings& addresses) {
    const sys::IpAddress loopback = sys::ip(family.loopback);
    const std::uint8_t protocol = loopback.is_v4() ? NFPROTO_IPV4 : NFPROTO_IPV6;
    const auto add = [&](int type, const std::string& attributes) {
        return message(static_cast<std::uint16_t>(NFNL_SUBSYS_NFTABLES << 8 | type),
                       NLM_F_CREATE | NLM_F_APPEND, bytes(nfgenmsg{protocol, NFNETLINK_V0, 0}) + attributes);
    };
    const auto rule = [&](const std::string& expressions) {
        return add(NFT_MSG_NEWRULE, text(NFTA_RULE_TABLE, table) + text(NFTA_RULE_CHAIN, table) +
                                        nested(NFTA_RULE_EXPRESSIONS, expressions));
    };
    const auto accept_for = [&](std::string_view prefix) {
        return rule(packet_has(NFT_PAYLOAD_NETWORK_HEADER, family.destination_offset, prefix) +
                    verdict(NF_ACCEPT));
    };
    const std::string divert =
        load(NFT_REG_1, attribute(NFTA_DATA_VALUE, loopback.raw())) +
        load(NFT_REG_2, attribute(NFTA_DATA_VALUE, bytes(htons(policy::tproxy_port)))) +
        expression("tproxy", number(NFTA_TPROXY_FAMILY, protocol) + number(NFTA_TPROXY_REG_ADDR, NFT_REG_1) +
                                 number(NFTA_TPROXY_REG_PORT, NFT_REG_2)) +
        load(NFT_REG_1, attribute(NFTA_DATA_VALUE, bytes(sys::diverted_mark))) +
        expression("meta", number(NFTA_META_SREG, NFT_REG_1) + number(NFTA_META_KEY, NFT_META_MARK)) +
        verdict(NF_ACCEPT);
    std::string accept_own = accept_for(sys::ip(family.own).raw());
    for (const auto& text : addresses)
        if (const sys::IpAddress address = sys::ip(text.c_str()); address.is_v4() == loopback.is_v4())
            accept_own += accept_for(address.raw());
    const std::string hook = number(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING) + number(NFTA_HOOK_PRIORITY, 0);
    return add(NFT_MSG_NEWTABLE, text(NFTA_TABLE_NAME, table)) +
           add(NFT_MSG_NEWCHAIN, text(NFTA_CHAIN_TABLE, table) + text(NFTA_CHAIN_NAME, table) +
                                     text(NFTA_CHAIN_TYPE, "filter") + nested(NFTA_CHAIN_HOOK, hook)) +
           rule(is_tcp() +
                packet_has(NFT_PAYLOAD_TRANSPORT_HEADER, sys::syn_tag_offset,
                           bytes(htons(static_cast<std::uint16_t>(sys::SynTag::not_diverted)))) +
                verdict(NF_ACCEPT)) +
           rule(packet_has(NFT_PAYLOAD_TRANSPORT_HEADER, 2, bytes(htons(policy::dns_port))) + divert) +
           accept_for(loopback.raw().substr(0, family.loopback_size)) + accept_own + rule(divert) +
           rule(is_tcp() + verdict(NF_ACCEPT)) + rule(verdict(NF_DROP));
}

} // namespace

void enter_network_namespace(const sys::Strings& addresses) {
    sys::check(unshare(CLONE_NEWNET), "cannot create a network namespace");
    bring_up_loopback(addresses);
}

void bring_up_loopback(const sys::Strings& addresses) {
    request(NETLINK_ROUTE,
            message(RTM_NEWLINK, 0, bytes(ifinfomsg{AF_UNSPEC, 0, 0, loopback_index, IFF_UP, IFF_UP})),
            "cannot bring up the loopback");
    for (const auto& text : addresses)
        request(NETLINK_ROUTE, add_address(sys::ip(text.c_str())), "cannot add an address");
}

sys::Fd listen_and_hold(const sys::IpEndpoint& endpoint, bool transparent) {
    sys::Fd listener = sys::ip_listener(endpoint, SOCK_STREAM, transparent);
    sys::hold_syns(listener.get());
    return listener;
}

std::vector<sys::Fd> capture_traffic(const sys::Strings& addresses) {
    std::vector<sys::Fd> sockets;
    std::string routes;
    std::string rules;
    for (const auto& family : families()) {
        routes += add_address_and_route(sys::ip(family.own));
        rules += add_rules(family, addresses);
        const sys::IpEndpoint target{sys::ip(family.loopback), policy::tproxy_port};
        sockets.push_back(listen_and_hold(target, true));
        sockets.push_back(sys::watch_syns({target.address, 0}));
        sockets.push_back(sys::ip_listener(target, SOCK_DGRAM, true));
    }
    const std::string batch = bytes(nfgenmsg{AF_UNSPEC, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)});
    request(NETLINK_NETFILTER,
            message(NFNL_MSG_BATCH_BEGIN, 0, batch) + rules + message(NFNL_MSG_BATCH_END, 0, batch),
            "cannot set up nftables");
    request(NETLINK_ROUTE, routes, "cannot set up routes");
    return sockets;
}

std::vector<sys::Fd> listen_inside(const policy::Network& network) {
    using Mode = policy::Network::Mode;
    std::vector<sys::Fd> sockets;
    sockets.reserve(network.slurm_ports.size());
    for (const auto port : network.slurm_ports)
        sockets.push_back(sys::ip_listener({sys::ip("127.0.0.1"), port}, SOCK_STREAM));
    if (network.mode == Mode::isolated) return sockets;
    sockets.push_back(sys::ip_listener({sys::ip("127.0.0.1"), policy::proxy_port}, SOCK_STREAM));
    for (const auto& text : std::set(network.loopback.begin(), network.loopback.end())) {
        const auto [host, port] = sys::host_and_port(text);
        const sys::IpEndpoint endpoint{sys::ip(host.c_str()), port.value_or(0)};
        if (!endpoint.address.is_v4() && !sys::has_ipv6()) continue;
        sockets.push_back(listen_and_hold(endpoint));
        sockets.push_back(sys::watch_syns(endpoint));
    }
    return sockets;
}

} // namespace sandbox
