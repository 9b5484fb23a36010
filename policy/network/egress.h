// The structures that the BPF programs share with the supervisor and the gateway. This file is C, as those
// programs are.
#pragma once

#include <linux/types.h>

enum egress_verdict {
    EGRESS_DENIED,
    EGRESS_BY_NAME,  // TCP goes to the gateway, where an exception for a name may apply; UDP is denied
    EGRESS_RELAYED,  // TCP goes to the gateway, which judges its names; UDP passes
    EGRESS_RESOLVER, // both go to the gateway
    EGRESS_DIRECT,
    EGRESS_LOCAL, // UDP passes, and TCP to the step's own listeners; for another listener, the gateway
                  // decides
};

struct egress_endpoint {
    __u32 address[4]; // IPv4 is in its mapped form
    __u32 port;       // in host order
};

// A key in the trie of verdicts. If none has a destination's port, those with port 0 decide.
struct egress_rule {
    __u32 bits; // counting the port's
    __u32 port;
    __u32 address[4];
};
enum { EGRESS_PORT_BITS = 32 };

// The key in the map of redirected flows: the source of a SYN or a query that the job has sent to the
// gateway. The gateway serves only these, and removes each as it does.
struct egress_flow {
    struct egress_endpoint endpoint;
    __u32 protocol;
    __u32 query; // the id, in DNS over UDP
};

struct egress_redirect {
    struct egress_endpoint destination; // the original one
    struct egress_endpoint gateway;
    __u32 is_connected; // until then, another user may take the port of a socket that has given up
    __u8 syn[60];       // its TCP header
};

// What the ring holds: a denial, of whose flow only the protocol is set, or a SYN that waits for the gateway.
struct egress_report {
    struct egress_flow flow;
    struct egress_endpoint destination;
    __u32 is_held;
};

// The gateway's ports, on the loopback, are in an array. The index is the sum of these.
enum { EGRESS_FOR_V6 = 1, EGRESS_FOR_UDP = 2, EGRESS_PORTS = 4 };

// Connecting to 192.0.0.8 on port 0 is refused unlogged, which shows a task that the programs are in force.
#define EGRESS_SINKHOLE 0xc0000008U
