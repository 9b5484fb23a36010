#include "gateway/gateway.hpp"
#include "policy/network/egress_table.hpp"
#include "policy/wire/egress_requests.hpp"

namespace gateway {

sys::IpEndpoint Passes::take(const sys::IpEndpoint& source, std::optional<std::string_view> query) const {
    egress_flow flow{policy::to_kernel(source), query ? IPPROTO_UDP : IPPROTO_TCP, 0};
    if (query) query->copy(reinterpret_cast<char*>(&flow.query), 2);
    const auto destination = policy::take_pass(socket, flow);
    if (!destination) sys::fail("what came to the gateway from ", source.text(), " is not the job's");
    return policy::from_kernel(*destination);
}

} // namespace gateway
