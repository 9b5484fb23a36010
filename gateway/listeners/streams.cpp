// TCP: what the sandbox connects to, and what connects to it.
#include "audit/log.hpp"
#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "sys/socket_table.hpp"

#include <unistd.h>

namespace gateway {
namespace {

using Role = policy::GatewayConfig::Role;
constexpr Duration timeout{30'000};
// How long to wait for a denied client's first bytes, before it is reset.
constexpr Duration first_bytes_timeout{300};

// The client believes that it is connected. If it speaks HTTP it is told why not, and otherwise it is reset.
Task<> refuse(const Gateway& gateway, Socket client, sys::IpEndpoint destination, std::string reason) {
    Inspector inspector(destination.port);
    try {
        const std::string first = co_await client.read(SIZE_MAX, first_bytes_timeout);
        for (const auto& claim : inspector.feed(first))
            if (destination.address == policy::sinkhole) gateway.judge.check(claim);
    } catch (const Denied& denial) {
        reason = denial.what();
    } catch (const std::exception& error) {
        audit::log(audit::Level::debug, error.what());
    }
    if (inspector.speaks_http())
        co_await send_and_close(client, http_failure("403 Forbidden", reason));
    else
        client.abort();
}

Task<> serve_dns(Gateway& gateway, Socket client, Origin origin) {
    while (true) {
        const std::string size = co_await client.read_exactly(2, timeout);
        const std::string query = co_await client.read_exactly(
            static_cast<unsigned char>(size[0]) * 256U + static_cast<unsigned char>(size[1]), timeout);
        const std::string answer = co_await answer_query(gateway, origin, query, false);
        if (answer.empty()) co_return;
        const std::string framed =
            sys::cat(static_cast<char>(answer.size() >> 8), static_cast<char>(answer.size()), answer);
        co_await client.write(framed);
    }
}

Task<bool> is_job_server(const Gateway& gateway, sys::IpEndpoint destination) {
    bool is = false;
    const std::function<void()> work = [&] {
        is = sys::guarded([&] { return gateway.judge.is_job_server(destination) ? 0 : 1; }) == 0;
    };
    if (gateway.judge.is_on_node(destination)) co_await off_thread(work);
    co_return is;
}

bool is_proxy(const sys::IpEndpoint& destination) {
    return destination.port == policy::proxy_port && destination.address.is_loopback();
}

// None if it is no server of the session's.
Task<std::optional<Socket>> dial_session(Gateway& gateway, Origin origin, sys::IpEndpoint destination) {
    if (co_await is_job_server(gateway, destination)) {
        Socket server(sys::ip_socket(destination.address.family(), SOCK_STREAM));
        co_await server.connect(destination);
        co_return server;
    }
    try {
        if (!origin->is_container && gateway.judge.means_launch(destination))
            co_return co_await dial_launch(gateway, destination);
    } catch (const Denied& denial) {
        audit::log(audit::Level::debug, denial.what());
    }
    co_return std::nullopt;
}

// Before Linux 5.8 the BPF programs hold no SYN. A client that has tried a name's IPv6 address then believes
// that it is connected, so it is for us to go on to the name's other addresses.
Task<Dialled> dial_late(Gateway& gateway, Origin origin, sys::IpEndpoint destination) {
    policy::Destination named;
    try {
        co_return co_await dial_captured(gateway, origin, destination);
    } catch (const sys::Error&) {
        if (!destination.address.is_v4())
            named = {gateway.judge.destination_at(destination).name, {}, destination.port};
        if (named.name.empty()) throw;
    }
    Dialled dialled;
    dialled.outbound = co_await dial_for(gateway, origin, named);
    co_return dialled;
}

Task<> serve_connection(Gateway& gateway, Socket client, sys::IpEndpoint destination, Origin origin) {
    std::optional<Dialled> dialled = gateway.held_connections.take(
        {origin.get(), sys::peer_endpoint(client.get()).value_or(sys::IpEndpoint{}), destination});
    try {
        if (!dialled) dialled = co_await dial_late(gateway, origin, destination);
    } catch (const std::exception&) {
        client.abort();
        throw;
    }
    co_await serve_dialled(gateway, origin, std::move(client), destination, std::move(*dialled));
}

Task<> serve_redirected(Gateway& gateway, Socket client) {
    const sys::IpEndpoint destination =
        gateway.redirected_flows.take(sys::peer_endpoint(client.get()).value_or(sys::IpEndpoint{}));
    co_await serve_connection(gateway, std::move(client), destination, gateway.inside);
}

Task<> serve_published(Gateway& gateway, Socket client, std::uint16_t port, bool own_user_only) {
    if (own_user_only && !is_own_user(client)) {
        audit::log(audit::Event::network_denial, sys::cat("a visitor to port ", port),
                   sys::cat("a connection to the published port ", port, " is denied: it is another user's"));
        co_return client.abort();
    }
    try {
        Socket server = co_await dial_inside(gateway, port);
        relay(std::move(client), std::move(server));
    } catch (const sys::Error&) {
        client.abort();
        throw;
    }
}

} // namespace

bool is_own_user(Socket& client) {
    const auto local = sys::local_endpoint(client.get());
    const auto peer = sys::peer_endpoint(client.get());
    return peer && std::ranges::any_of(sys::tcp_sockets(peer->port), [&](const sys::TcpSocket& it) {
               return it.local == peer && it.remote == local && it.uid == getuid() && it.inode != "0";
           });
}

Task<Socket> dial_inside(const Gateway& gateway, std::uint16_t port) {
    const std::array addresses = {sys::ip("127.0.0.1"), sys::ip("::1"), sys::ip(policy::own_address)};
    for (const auto& address : addresses) {
        try {
            Socket server(gateway.inside->socket(address, SOCK_STREAM));
            const sys::IpEndpoint endpoint{address, port};
            co_await server.connect(endpoint, timeout);
            co_return server;
        } catch (const sys::Error& error) {
            audit::log(audit::Level::debug, error.what());
        }
    }
    sys::fail("nothing in the sandbox listens on port ", port);
}

Task<Dialled> dial_captured(Gateway& gateway, Origin origin, sys::IpEndpoint destination) {
    Dialled dialled;
    if (destination.port == policy::dns_port || is_proxy(destination)) co_return dialled;
    // A program with proxy settings of its own gets ours, so that the rules hold for what it asks of that.
    const bool is_site_proxy = co_await gateway.dialler.is_site_proxy(destination);
    if (is_site_proxy) co_return dialled;
    if (const auto found = gateway.containers.published.find(destination.port);
        found != gateway.containers.published.end() && destination.address.is_loopback())
        destination = found->second;
    policy::Destination named{"", destination.address, destination.port};
    if (std::optional<Socket> server = co_await dial_session(gateway, origin, destination)) {
        dialled.outbound = {std::move(*server), named, std::nullopt, true, false};
        co_return dialled;
    }
    try {
        if (!gateway.containers.members.contains(destination.address))
            named = gateway.judge.destination_at(destination);
        dialled.outbound = co_await dial_for(gateway, origin, named);
    } catch (const Denied& denial) {
        dialled.denial = denial.what();
    }
    co_return dialled;
}

Task<> serve_dialled(Gateway& gateway, Origin origin, Socket client, sys::IpEndpoint destination,
                     Dialled dialled) {
    if (dialled.outbound)
        pass_outward(gateway, std::move(client), std::move(*dialled.outbound));
    else if (!dialled.denial.empty())
        co_await refuse(gateway, std::move(client), destination, dialled.denial);
    else if (destination.port != policy::dns_port)
        co_await serve_proxy(gateway, std::move(client), origin);
    else
        co_await serve_dns(gateway, std::move(client), origin);
}

Task<> serve_captured(Gateway& gateway, Socket socket, Origin origin) {
    const int type = sys::option_of(socket.get(), SO_TYPE);
    if (type == SOCK_RAW) return serve_syns(gateway, std::move(socket), std::move(origin));
    if (type == SOCK_DGRAM) return serve_datagrams(gateway, std::move(socket), std::move(origin));
    return serve_listener(gateway, std::move(socket), Role::captured, std::move(origin));
}

std::optional<sys::IpAddress> container_named(const Gateway& gateway, const Origin& origin,
                                              const std::string& name) {
    const auto [first, end] = gateway.containers.names.equal_range(gateway.judge.as_typed(name));
    return origin->is_container && first != end ? std::optional(first->second) : std::nullopt;
}

Task<Dialler::Outbound> dial_for(Gateway& gateway, Origin origin, policy::Destination destination,
                                 bool forwarded) {
    const auto address =
        destination.address ? destination.address : container_named(gateway, origin, destination.name);
    if (address && gateway.containers.members.contains(*address)) {
        Socket server(gateway.containers.members.at(*address)->socket(*address, SOCK_STREAM));
        const sys::IpEndpoint endpoint{*address, destination.port};
        co_await server.connect(endpoint);
        co_return Dialler::Outbound{std::move(server), destination, std::nullopt, true, false};
    }
    co_await ask_user(gateway, destination);
    Dialler::Outbound outbound = co_await gateway.dialler.dial(destination, forwarded);
    outbound.gets_secrets = origin->trusts_authority;
    co_return outbound;
}

void relay_outward(Gateway& gateway, Socket client, Dialler::Outbound outbound, std::string_view sent) {
    if (outbound.is_internal) {
        relay(std::move(client), std::move(outbound.socket));
        return;
    }
    Inspector inspector(outbound.destination.port, outbound.proxy_login.has_value());
    inspector.feed(sent);
    const int server = outbound.socket.get();
    gateway.open_sockets.note(server, outbound.destination);
    relay(
        std::move(client), std::move(outbound.socket), std::move(inspector),
        [&gateway, server, connection = outbound.destination](const policy::Destination& claim) {
            gateway.judge.check_sent_name(claim, connection);
            gateway.open_sockets.note(
                server, {claim.name, claim.address ? claim.address : connection.address, connection.port});
        },
        !outbound.proxy_login.value_or("").empty());
}

Task<> serve_listener(Gateway& gateway, Socket listener, Role role, Origin origin) {
    while (true) {
        Socket client = co_await listener.accept();
        if (role != Role::published && role != Role::jobs) stop_pacing(client);
        const sys::IpEndpoint local = sys::local_endpoint(client.get()).value_or(sys::IpEndpoint{});
        // Only with an open network does the sandbox connect to a container's port on the host itself, as
        // other users can.
        const bool is_open =
            role == Role::container_port && gateway.config.network.mode == policy::Network::Mode::open;
        if (role == Role::captured || (is_open && is_own_user(client)))
            start(serve_connection(gateway, std::move(client), local, origin));
        else if (role == Role::container_port)
            client.abort();
        else if (role == Role::docker)
            start(serve_docker(gateway, std::move(client)));
        else if (role == Role::login_callbacks)
            start(serve_opener(gateway, std::move(client)));
        else if (role == Role::jobs)
            start(serve_job(gateway, std::move(client)));
        else if (role == Role::redirected)
            start(serve_redirected(gateway, std::move(client)));
        else
            start(serve_published(gateway, std::move(client), local.port, role == Role::own_user));
    }
}

} // namespace gateway
