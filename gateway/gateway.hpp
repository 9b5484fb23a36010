// The Gateway holds the state that all connections share. The functions below each serve one kind of traffic.
#pragma once

#include "gateway/credentials/secrets.hpp"
#include "gateway/filter/open_sockets.hpp"
#include "gateway/io/inside.hpp"

namespace gateway {

namespace docker {
struct State;
}

// The network that the session's containers share.
struct ContainerNetwork {
    std::map<sys::IpAddress, std::shared_ptr<Inside>> members;
    std::multimap<std::string, sys::IpAddress> names;
    std::map<std::uint16_t, sys::IpEndpoint> published; // by the port on the sandbox's loopback
};

// The flows that the BPF programs have redirected to the gateway. The host's other users can reach its ports
// too, and are told apart by this.
struct RedirectedFlows {
    int socket = -1; // to the root process that holds their map

    // Where the connection, or the DNS QUERY over UDP, was meant to go. Throws unless the job sent it.
    [[nodiscard]] sys::IpEndpoint take(const sys::IpEndpoint& source,
                                       std::optional<std::string_view> query = {}) const;
};

// dns.cpp
HostNetwork read_host_network();

struct Gateway {
    explicit Gateway(policy::GatewayConfig given)
        : config(std::move(given)), judge(config, read_host_network()), dialler(config.session.policy, judge),
          tls(sys::lookup(config.source_environment, "SSL_CERT_FILE")), secrets(config, dialler, tls) {}

    policy::GatewayConfig config;
    Judge judge;
    OpenSockets open_sockets{judge};
    Dialler dialler;
    TlsContexts tls;
    Secrets secrets;
    std::shared_ptr<Inside> inside = std::make_shared<Inside>();
    ContainerNetwork containers;
    RedirectedFlows redirected_flows;
    int request_socket = -1;

    std::shared_ptr<docker::State> docker; // null until it is used
};

// Where a connection or a datagram has come from.
using Origin = std::shared_ptr<const Inside>;

// streams.cpp
Task<> serve_listener(Gateway& gateway, Socket listener, policy::GatewayConfig::Role role, Origin origin);
// To one of the session's containers, or else outward if the rules or the user allow it.
Task<Dialler::Outbound> dial_for(Gateway& gateway, Origin origin, policy::Destination destination,
                                 bool forwarded = false);
// The address of the container with that name, for a container that asks.
std::optional<sys::IpAddress> container_named(const Gateway& gateway, const Origin& origin,
                                              const std::string& name);
// Relays, and judges the names that the client sends after the bytes that were SENT for it.
void relay_outward(Gateway& gateway, Socket client, Dialler::Outbound outbound, std::string_view sent = {});
// interception.cpp: does the same, unless the client starts TLS with a credential's host.
void pass_outward(Gateway& gateway, Socket client, Dialler::Outbound outbound);
// live_rules.cpp: takes on the configs that the supervisor has sent. Returns false once that has ended.
bool take_updates(Gateway& gateway);

// Waits for the user's answer, if network_ask applies. The rules then decide as always.
Task<> ask_user(Gateway& gateway, policy::Destination destination);

// docker.cpp
Task<> serve_docker(Gateway& gateway, Socket client);
// Removes the session's containers, volumes and images.
Task<> clear_docker(Gateway& gateway);
// proxy.cpp: CONNECT, plain HTTP and SOCKS5.
Task<> serve_proxy(Gateway& gateway, Socket client, Origin origin);
// datagrams.cpp
Task<> serve_datagrams(Gateway& gateway, Socket listener, Origin origin);
// dns.cpp: empty if QUERY is none.
Task<std::string> answer_query(Gateway& gateway, Origin origin, std::string query, bool over_udp);

} // namespace gateway
