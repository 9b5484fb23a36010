#include "sandbox/supervisor/egress.hpp"

#include "audit/log.hpp"
#include "policy/network/egress_table.hpp"
#include "policy/wire/egress_requests.hpp"
#include "sys/socket.hpp"

#include <cstring>
#include <ranges>

namespace sandbox {
using Role = policy::GatewayConfig::Role;

EgressSockets receive_egress_sockets(int socket) {
    auto message = sys::receive_message(socket);
    if (!message || message->fds.size() != 3) return {};
    return {std::move(message->fds[0]), std::move(message->fds[1]), std::move(message->fds[2])};
}

EgressFilter::EgressFilter(const EgressSockets& sockets, const policy::Session& session,
                           policy::Network network, const sys::Strings& fabric, Supervisor& supervisor)
    : requests_(sockets.requests.get()),
      addresses_{sys::own_addresses(), supervisor.nodes().addresses(), fabric}, rules_(session.policy),
      network_(std::move(network)) {
    using policy::EgressRequest;
    audit::open_log_when_needed(session, "gateway");
    send_verdicts();
    supervisor.on_new_rules = [this](const policy::Policy& policy) {
        rules_ = policy::NetworkRules(policy);
        send_verdicts();
    };
    for (__u32 index = 0; index < EGRESS_PORTS; ++index) {
        const bool is_v6 = (index & EGRESS_FOR_V6) != 0;
        if (is_v6 && !sys::has_ipv6()) continue;
        const int type = (index & EGRESS_FOR_UDP) != 0 ? SOCK_DGRAM : SOCK_STREAM;
        const sys::Fd& socket =
            gateway_sockets_.emplace_back(sys::ip_listener({sys::ip(is_v6 ? "::1" : "127.0.0.1"), 0}, type));
        send({EgressRequest::put_port,
              sys::local_endpoint(socket.get()).value_or(sys::IpEndpoint{}).port,
              {0, index, {}}});
        supervisor.give_gateway(socket.get(), Role::redirected);
    }
    // Root answers this after it has carried out the others, so the maps are complete before any task runs.
    send({});
    if (EgressRequest answer; !sys::receive_packet(requests_, answer))
        sys::fail("cannot use the network's BPF maps");
    supervisor.give_gateway(requests_, Role::redirected_flows);
    supervisor.give_gateway(sockets.held.get(), Role::held_flows);
    supervisor.watch(sockets.denials.get(), [this, denials = sockets.denials.get()] {
        if (egress_report denial{}; sys::receive_packet(denials, denial)) {
            log(denial);
            return true;
        }
        return false;
    });
}

void EgressFilter::send(const policy::EgressRequest& request) const {
    if (!sys::send_packet(requests_, request)) sys::fail_errno("cannot reach the network's BPF maps");
}

// Tasks may be running. The narrower entries go first, so that no wider one applies in their place meanwhile.
void EgressFilter::send_verdicts() {
    const auto send_entry = [&](policy::EgressRequest::Kind kind, const policy::EgressEntry& entry) {
        policy::EgressRequest request{kind, entry.verdict, {EGRESS_PORT_BITS + entry.bits, entry.port, {}}};
        std::memcpy(request.rule.address, entry.address.bytes.data(), sizeof request.rule.address);
        send(request);
    };
    const auto key_of = [](const policy::EgressEntry& it) {
        return std::tuple(it.port, it.address, it.bits);
    };
    const auto earlier = std::exchange(entries_, policy::egress_table(rules_, network_, addresses_));
    for (const auto& entry : std::views::reverse(entries_))
        send_entry(policy::EgressRequest::put_verdict, entry);
    for (const auto& entry : earlier)
        if (std::ranges::count(entries_, key_of(entry), key_of) == 0)
            send_entry(policy::EgressRequest::erase_verdict, entry);
}

void EgressFilter::log(const egress_report& denial) const noexcept {
    sys::guarded([&] {
        const sys::IpEndpoint to = policy::from_kernel(denial.destination);
        const policy::NetworkRule* rule = rules_.blocker({"", to.address, to.port});
        std::string reason =
            rule != nullptr ? rule->reason.text : "the built-in rule for a sandbox on the host's network";
        if (network_.mode != policy::Network::Mode::filtered)
            reason = sys::cat("network_filter_mode, which is \"", network_.mode_name(), "\"");
        const std::string protocol =
            denial.flow.protocol == IPPROTO_UDP ? "UDP" : sys::cat("IP protocol ", denial.flow.protocol);
        audit::log(audit::Event::network_denial, to.text(),
                   sys::cat(denial.flow.protocol == IPPROTO_TCP ? "" : protocol + " to ", to.text(),
                            " is denied by ", reason));
    });
}

} // namespace sandbox
