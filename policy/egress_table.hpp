// The network rules, flattened for the kernel, which knows only addresses and ports and takes the longest
// match.
#pragma once

#include "policy/egress.h"
#include "policy/network.hpp"
#include "policy/network_rules.hpp"

namespace policy {

struct EgressEntry {
    std::uint16_t port = 0; // 0 for where the destination's own port has no match
    sys::IpAddress address;
    unsigned bits = 0;
    egress_verdict verdict = EGRESS_DENIED;
};

// The loopback and the job's NODES are direct in every mode, apart from blocked ports. In the ranges of
// FABRIC, so is all that the rules allow.
std::vector<EgressEntry> egress_table(const NetworkRules& rules, Network::Mode mode,
                                      const std::set<sys::IpAddress>& nodes, const sys::Strings& fabric);

egress_endpoint to_kernel(const sys::IpEndpoint& endpoint);
sys::IpEndpoint from_kernel(const egress_endpoint& endpoint);

} // namespace policy
