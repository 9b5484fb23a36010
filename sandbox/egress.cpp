#include "sandbox/egress.hpp"

#include "policy/egress_table.hpp"
#include "policy/log.hpp"
#include "sys/socket.hpp"

#include <cstring>

namespace sandbox {
namespace {

using Role = policy::GatewayBriefing::Role;

std::optional<__u32> first_port(const EgressMaps& maps) {
    const __u32 index = 0;
    __u32 port = 0;
    return sys::find_in_map(maps.ports.get(), &index, &port) ? std::optional(port) : std::nullopt;
}

// Empty for IPv6 on a host that has none.
sys::Fd gateway_socket(__u32 index) {
    const bool is_v6 = (index & EGRESS_FOR_V6) != 0;
    try {
        return sys::ip_listener({sys::ip(is_v6 ? "::1" : "127.0.0.1"), 0},
                                (index & EGRESS_FOR_UDP) != 0 ? SOCK_DGRAM : SOCK_STREAM);
    } catch (const sys::Error&) {
        if (!is_v6) throw;
        return {};
    }
}

} // namespace

void send_maps(int socket, const EgressMaps& maps) {
    std::vector fds{maps.verdicts.get(), maps.ports.get(), maps.passes.get(), maps.denials.get()};
    std::erase(fds, -1);
    sys::send_message(socket, "", fds);
}

EgressMaps receive_maps(int socket) {
    auto message = sys::receive_message(socket);
    if (!message || message->fds.size() != 4) return {};
    auto& fds = message->fds;
    return {std::move(fds[0]), std::move(fds[1]), std::move(fds[2]), std::move(fds[3])};
}

bool can_fill(const EgressMaps& maps) { return first_port(maps).has_value(); }

bool is_filled(const EgressMaps& maps) { return first_port(maps).value_or(0) != 0; }

EgressFilter::EgressFilter(const EgressMaps& maps, const policy::Session& session,
                           const policy::Network& network, const sys::Strings& fabric, Supervisor& supervisor)
    : rules_(session.policy), network_(network) {
    policy::open_log_when_needed(session, "gateway");
    for (const auto& entry :
         policy::egress_table(rules_, network.mode, supervisor.nodes().addresses(), fabric)) {
        egress_rule key{EGRESS_PORT_BITS + entry.bits, entry.port, {}};
        std::memcpy(key.address, entry.address.bytes.data(), sizeof key.address);
        const __u32 verdict = entry.verdict;
        sys::put_in_map(maps.verdicts.get(), &key, &verdict);
    }
    for (__u32 index = 0; index < EGRESS_PORTS; ++index) {
        const sys::Fd& socket = gateway_sockets_.emplace_back(gateway_socket(index));
        const auto endpoint = sys::local_endpoint(socket.get());
        if (!endpoint) continue;
        const __u32 port = endpoint->port;
        sys::put_in_map(maps.ports.get(), &index, &port);
        supervisor.give_gateway(socket.get(), Role::redirected);
    }
    supervisor.give_gateway(maps.passes.get(), Role::passes);
    supervisor.watch_capture(
        maps.denials.get(),
        denial_reader(maps.denials.get(), [this](const egress_flow& denial) { log(denial); }));
}

void EgressFilter::log(const egress_flow& denial) const noexcept {
    sys::guarded([&] {
        const sys::IpEndpoint to = policy::from_kernel(denial.endpoint);
        const policy::NetworkRule* rule = rules_.blocker({"", to.address, to.port});
        std::string reason =
            rule != nullptr ? rule->source : "the built-in rule for a sandbox on the host's network";
        if (network_.mode != policy::Network::Mode::filtered)
            reason = sys::cat("network_filter_mode, which is \"", network_.mode_name(), "\"");
        const std::string protocol =
            denial.protocol == IPPROTO_UDP ? "UDP" : sys::cat("IP protocol ", denial.protocol);
        policy::log(policy::Event::network_denial, to.text(),
                    sys::cat(denial.protocol == IPPROTO_TCP ? "" : protocol + " to ", to.text(),
                             " is denied by ", reason));
        return 0;
    });
}

} // namespace sandbox
