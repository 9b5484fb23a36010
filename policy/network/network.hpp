// The part of a plan that says how the network is confined.
#pragma once

#include "policy/model/policy.hpp"
#include "sys/environment.hpp"
#include "sys/ip.hpp"

namespace policy {

struct Network {
    enum class Mode : std::uint8_t { open, filtered, proxied, isolated };
    enum class Capture : std::uint8_t {
        none,
        own_namespace, // in filtered mode, with tproxy
        notification,  // the sandbox shares the host's network, and a broker makes its connections
        cgroup,        // it shares the host's network, under BPF programs that root has attached
    };
    Mode mode = Mode::open;
    Capture capture = Capture::none;
    sys::Strings loopback; // ADDRESS:PORT of the host's services that rules let in

    std::string unenforced = {};        // a warning, if the mode is not the one that was asked for
    sys::Strings launch_addresses = {}; // of the host where the launch began; see closed_hosts.hpp
    std::vector<std::uint16_t> published = {};
    std::vector<std::uint16_t> slurm_ports = {}; // on the loopback, where slurmstepd serves the tasks
    sys::Strings node_addresses =
        {}; // A job's network namespace gets the node's addresses, so that the job can reach itself by name.

    [[nodiscard]] std::string mode_name() const;
};

// The ways of capturing that are worth trying on this host.
struct Captures {
    bool own_namespace = true, tproxy = true, notification = true, cgroup = false;
    bool empty_namespace = false; // one in which the gateway cannot listen
};

// In a network namespace with tproxy. Neither is ever routed.
inline constexpr const char* own_address = "192.0.0.2";
inline constexpr const char* own_address_v6 = "fd61:6765:6e74::2";
// On the sandbox's loopback, above the range of ephemeral ports.
inline constexpr std::uint16_t proxy_port = 61080, tproxy_port = 61081;
inline constexpr std::uint16_t dns_port = 53;
// The address that a denied name resolves to, so that its client connects and can be told why.
inline constexpr sys::IpAddress sinkhole{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 0, 8}};

// Throws if the mode cannot be had, and network_filter_fallback allows no other.
Network plan_network(const Policy& policy, const Captures& captures, sys::Strings& warnings);

// What Network::loopback is for that policy.
sys::Strings loopback_exceptions(const Policy& policy);

// What programs inside must be told. An empty value means that the variable is removed.
sys::Environment network_variables(const Policy& policy, const Network& network);

// For a copy of the policy that goes where the agent or Slurm can read it.
void forget_proxy_password(Policy& policy);

} // namespace policy
