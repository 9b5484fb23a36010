#include "gateway/gateway.hpp"
#include "policy/network/egress_table.hpp"
#include "policy/wire/egress_requests.hpp"
#include "sys/socket.hpp"

#include <cstring>

namespace gateway {

sys::IpEndpoint RedirectedFlows::take(const sys::IpEndpoint& source,
                                      std::optional<std::string_view> query) const {
    egress_flow flow{policy::to_kernel(source), query ? IPPROTO_UDP : IPPROTO_TCP, 0};
    if (query) query->copy(reinterpret_cast<char*>(&flow.query), 2);
    // An earlier gateway may have died before it read its answer, so answers for other flows are skipped.
    policy::EgressRequest packet{.flow = flow};
    if (sys::send_packet(socket, packet))
        while (sys::receive_packet(socket, packet)) {
            if (std::memcmp(&packet.flow, &flow, sizeof flow) != 0) continue;
            if (packet.value == 0)
                sys::fail("what came to the gateway from ", source.text(), " is not the job's");
            return policy::from_kernel(packet.destination);
        }
    sys::fail("cannot use the network's BPF maps");
}

void RedirectedFlows::answer(const sys::IpEndpoint& source, int error) const {
    sys::send_packet(socket, policy::EgressRequest{.kind = policy::EgressRequest::answer_syn,
                                                   .value = static_cast<__u32>(error),
                                                   .flow = {policy::to_kernel(source), IPPROTO_TCP, 0}});
}

} // namespace gateway
