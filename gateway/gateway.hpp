// The Gateway holds the state that all connections share. The functions below each serve one kind of traffic.
#pragma once

#include "gateway/credentials/logins.hpp"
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
    // Lets the held SYN from SOURCE go on, or fails its connect with that errno.
    void answer(const sys::IpEndpoint& source, int error) const;
};

// What is to become of a TCP connection from inside. With neither member, the gateway serves it itself.
struct Dialled {
    std::optional<Dialler::Outbound> outbound;
    std::string denial;
};

// The connections whose clients are still waiting in connect.
class HeldConnections {
public:
    using Ends = std::tuple<const Inside*, sys::IpEndpoint, sys::IpEndpoint>; // the source comes first
    // Gets 0 to let the client connect, or else the errno that it is to fail with.
    using Answer = std::function<void(int)>;

    // For each SYN, also a repeated one. Nothing is done with DIAL if the destination is being dialled
    // already.
    void add(const Ends& ends, Task<Dialled> dial, Answer answer);
    // For a connection that has been accepted. None if it was not held.
    std::optional<Dialled> take(const Ends& ends);

private:
    struct Held {
        Answer answer;
        std::optional<Dialled> dialled = {};
        bool is_overdue = false;
    };
    Task<> complete(Ends ends, Task<Dialled> dial);
    Task<> drop_abandoned();

    std::map<Ends, Held> held_;
    bool is_dropping_ = false;
};

// dns.cpp
HostNetwork read_host_network();

struct Gateway {
    explicit Gateway(policy::GatewayConfig given)
        : config(std::move(given)), judge(config, read_host_network()), dialler(config.session.policy, judge),
          tls(config.source_environment), secrets(config, dialler, tls), logins(config.logins, dialler, tls) {
    }

    policy::GatewayConfig config;
    Judge judge;
    OpenSockets open_sockets{judge};
    Dialler dialler;
    TlsContexts tls;
    Secrets secrets;
    Logins logins;
    std::shared_ptr<Inside> inside = std::make_shared<Inside>();
    ContainerNetwork containers;
    RedirectedFlows redirected_flows;
    HeldConnections held_connections;
    int request_socket = -1;

    std::shared_ptr<docker::State> docker; // null until it is used
};

// Where a connection or a datagram has come from.
using Origin = std::shared_ptr<const Inside>;

// held_connections.cpp: one for each way of capture.
Task<> serve_syns(Gateway& gateway, Socket raw, Origin origin);
Task<> serve_held_flows(Gateway& gateway, Socket reports);
Task<> serve_broker(Gateway& gateway, Socket broker);

// launch_servers.cpp: the two ends of a connection from a job to a server in the launch's sandbox. The first
// throws Denied if the server is the host's.
Task<Socket> dial_launch(Gateway& gateway, sys::IpEndpoint destination);
Task<> serve_job(Gateway& gateway, Socket client);

// streams.cpp
// For a socket of Role::captured, of whichever type.
Task<> serve_captured(Gateway& gateway, Socket socket, Origin origin);
// Whether the other end is a process of this user's on this host.
bool is_own_user(Socket& client);
// To that port in the sandbox's network namespace, on whichever of its own addresses has a listener.
Task<Socket> dial_inside(const Gateway& gateway, std::uint16_t port);
// Throws if the destination is allowed and cannot be reached.
Task<Dialled> dial_captured(Gateway& gateway, Origin origin, sys::IpEndpoint destination);
Task<> serve_dialled(Gateway& gateway, Origin origin, Socket client, sys::IpEndpoint destination,
                     Dialled dialled);
Task<> serve_listener(Gateway& gateway, Socket listener, policy::GatewayConfig::Role role, Origin origin);
// To one of the session's containers, or else outward if the rules or the user allow it.
Task<Dialler::Outbound> dial_for(Gateway& gateway, Origin origin, policy::Destination destination,
                                 bool forwarded = false);
// The address of the container with that name, for a container that asks.
std::optional<sys::IpAddress> container_named(const Gateway& gateway, const Origin& origin,
                                              const std::string& name);
// Relays, and judges the names that the client sends after the bytes that were SENT for it.
void relay_outward(Gateway& gateway, Socket client, Dialler::Outbound outbound, std::string_view sent = {});
// interception.cpp: does the same, unless the server is one that gets a secret. UNREAD is the head of a plain
// request that has been taken from the client already.
void pass_outward(Gateway& gateway, Socket client, Dialler::Outbound outbound, std::string unread = {});
// Whether plain HTTP to it gets a secret.
bool is_plain_server(const Gateway& gateway, const policy::Destination& destination);
// login_callbacks.cpp
Task<> serve_opener(Gateway& gateway, Socket opener);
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
