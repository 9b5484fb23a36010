// The network rules, flattened for the kernel, which knows only addresses and ports and takes the longest
// match.
#pragma once

#include "policy/network/egress.h"
#include "policy/network/network.hpp"
#include "policy/network/network_rules.hpp"

namespace policy {

struct EgressEntry {
    std::uint16_t port = 0; // 0 for where the destination's own port has no match
    sys::IpAddress address;
    unsigned bits = 0;
    egress_verdict verdict = EGRESS_DENIED;
};

struct JobAddresses {
    std::vector<sys::IpAddress> own; // this host's; there, the verdict depends on whose the listener is
    std::set<sys::IpAddress> nodes;  // the job's; direct in every mode, apart from blocked ports
    sys::Strings fabric;             // in these ranges, all that the rules allow is direct
};

std::vector<EgressEntry> egress_table(const NetworkRules& rules, const Network& network,
                                      const JobAddresses& addresses);

egress_endpoint to_kernel(const sys::IpEndpoint& endpoint);
sys::IpEndpoint from_kernel(const egress_endpoint& endpoint);

} // namespace policy
