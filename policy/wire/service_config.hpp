// What the supervisor gives its services, the chaperon, the gateway and the git proxy: a config on stdin, and
// these descriptors.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// It closes when the supervisor ends. After a live grant or denial, a memory file with a new config comes on
// it, with any new listeners in the sandbox.
inline constexpr int service_exit_socket = 3;
inline constexpr int service_recorder = 4;
inline constexpr int first_service_socket = 5;

// The chaperon has one socket.
struct ChaperonConfig {
    Session session;
    Layout layout;
    std::string job;                 // the one that the sandbox runs in, if any
    sys::Environment site_variables; // by which the real clients find the cluster
    std::string nodes = {};          // of the job
    sys::Strings own_variables = {}; // those that the sandbox has set
    bool shares_scratch = false;     // with the other steps of its job
    sys::Environment secrets = {};   // those that come from the launch's environment
};

// The git proxy has one socket too.
struct GitProxyConfig {
    Session session;
    Layout layout;
    Network::Mode mode = Network::Mode::isolated;
    sys::Environment environment; // for ssh
    std::string repository_config, held_directory;
};

struct GatewayConfig {
    enum class Role : std::uint8_t {
        captured,   // a TCP, UDP or raw socket in the sandbox's network namespace
        brokered,   // a unix socket from the broker; see sandbox/capture/gateway_connection.cpp
        published,  // a listener on the host, for the same port inside
        own_user,   // the same, for this user alone
        redirected, // a TCP or UDP socket on the host's loopback, to which BPF redirects traffic
        user_namespace,
        network_namespace,
        redirected_flows, // a socket on which to ask for a flow's destination; see egress_requests.hpp
        authority,        // a memory file with the key and certificate of the session's authority
        docker,           // a listener in the sandbox
        container_port,   // a listener on the host's loopback, for a container's published port
        request_socket,   // the file of the sandbox's, for network_ask
        held_flows,       // a socket with an egress_report for each SYN that BPF has held
        names,            // a memory file in which the gateway keeps what it has looked up
        jobs,             // a listener on the host, for the session's jobs
        login_callbacks,  // a listener in the sandbox, for open-url
    };
    Session session;
    Network network;
    std::vector<Role> roles; // of its descriptors
    sys::Strings job_nodes;
    sys::Environment secrets = {}; // those that come from the launch's environment
    sys::Environment source_environment = {};
    Layout layout = {}; // these two only with Docker
    std::vector<Restriction> restrictions = {};
    std::vector<Login> logins = {};
};

} // namespace policy
