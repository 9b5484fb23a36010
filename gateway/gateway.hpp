// The Gateway holds the state that all connections share. The functions below each serve one kind of traffic.
#pragma once

#include "gateway/credentials/secrets.hpp"
#include "gateway/filter/open_sockets.hpp"

namespace gateway {

// The sandbox's network namespace, if it has one.
struct Inside {
    int user_namespace = -1, network_namespace = -1;

    // Runs MAKE there, with the right to take any address, and returns the socket that it makes.
    [[nodiscard]] sys::Fd socket(const std::function<sys::Fd()>& make) const;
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
    Inside inside;
    RedirectedFlows redirected_flows;
    int request_socket = -1;

    // Null once the session has ended. Whatever is making a container or a volume holds a copy.
    std::shared_ptr<bool> docker_open = std::make_shared<bool>();
};

// streams.cpp
Task<> serve_listener(Gateway& gateway, Socket listener, policy::GatewayConfig::Role role);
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
// Removes the session's containers and volumes.
Task<> clear_docker(Gateway& gateway);
// proxy.cpp: CONNECT, plain HTTP and SOCKS5.
Task<> serve_proxy(Gateway& gateway, Socket client);
// datagrams.cpp
Task<> serve_datagrams(Gateway& gateway, Socket listener);
// dns.cpp: empty if QUERY is none.
Task<std::string> answer_query(Judge& judge, std::string query, bool over_udp);

} // namespace gateway
