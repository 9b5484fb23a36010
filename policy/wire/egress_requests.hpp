// What the user's processes may ask of root about the egress programs' maps. Before Linux 5.19, and on RHEL
// 8, only root can use a map. Each request is one packet of a fixed size.
#pragma once

#include "policy/network/egress.h"

namespace policy {

struct EgressRequest {
    enum Kind : __u8 {
        put_verdict,   // `value` for `rule`
        put_port,      // `value` at the index `rule.port`
        take_flow,     // for `flow`; it is sent back, with `value` 1 and `destination` if there was one
        erase_verdict, // for `rule`
        answer_syn,    // lets the held SYN of `flow` go on, or fails its connect with the errno in `value`
    };
    __u32 kind = take_flow;
    __u32 value = 0;
    egress_rule rule = {};
    egress_flow flow = {};
    egress_endpoint destination = {};
};

} // namespace policy
