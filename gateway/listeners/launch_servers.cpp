// How a session's jobs reach the servers in its launch's sandbox, as a worker reaches its driver. The job's
// gateway connects to the launch's, on a port that anyone can reach. Both prove that they know the session's
// key:
//
//     launch: NONCE      job: NONCE PROOF DESTINATION      launch: PROOF ERRNO
#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "host/project_servers.hpp"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

namespace gateway {
namespace {

constexpr Duration timeout{10'000}, time_to_connect{3000};
constexpr size_t nonce_size = 16, proof_size = 32, max_strangers = 256;
constexpr const char* ending = "\r\n\r\n";

// It covers the address that the job has dialled, so that a listener at another cannot pass it on.
std::string proof_of(const Gateway& gateway, const char* who, const std::string& nonces,
                     const std::optional<sys::IpEndpoint>& launch) {
    const std::string& key = gateway.config.session.launch_key;
    const std::string text = sys::cat(who, nonces, launch.value_or(sys::IpEndpoint{}).text());
    std::string proof(proof_size, '\0');
    if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
             reinterpret_cast<const unsigned char*>(text.data()), text.size(),
             reinterpret_cast<unsigned char*>(proof.data()), nullptr) == nullptr)
        sys::fail("cannot compute a proof");
    return proof;
}

Task<> expect_proof(Socket& peer, std::string expected) {
    const std::string proof = co_await peer.read_exactly(proof_size, timeout);
    if (CRYPTO_memcmp(proof.data(), expected.data(), proof_size) != 0)
        sys::fail("the other end is not of this session");
}

// Returns the errno with which the launch has answered.
Task<int> ask_launch(const Gateway& gateway, Socket& launch, sys::IpEndpoint place,
                     sys::IpEndpoint destination) {
    co_await launch.connect(place, time_to_connect);
    const std::string theirs = co_await launch.read_exactly(nonce_size, timeout);
    const std::string ours = sys::random_token();
    const std::string request =
        sys::cat(ours, proof_of(gateway, "job", theirs + ours, place), destination.text(), ending);
    co_await launch.write(request);
    const std::string expected = proof_of(gateway, "launch", theirs + ours, place);
    co_await expect_proof(launch, expected);
    const std::string answer = co_await launch.read_head(timeout);
    co_return std::stoi(answer);
}

// Any of the host's networks may be the one that reaches the node. The last that did is tried first.
std::vector<sys::IpAddress> launch_addresses(const policy::Session& session, const sys::IpAddress& first) {
    std::vector<sys::IpAddress> addresses;
    for (const auto& text : session.launch_addresses) addresses.push_back(sys::ip(text.c_str()));
    // A bridge for containers has the same address on every host, and would lead to this one.
    const auto is_own = [own = sys::own_addresses()](const auto& it) { return sys::contains(own, it); };
    if (!std::ranges::all_of(addresses, is_own)) std::erase_if(addresses, is_own);
    std::ranges::sort(addresses, {}, [&](const auto& it) { return std::pair(it != first, !it.is_v4()); });
    return addresses;
}

Task<host::Listener> listener_on_host(const Gateway& gateway, sys::IpEndpoint destination) {
    auto listener = host::Listener::foreign;
    const std::function<void()> work = [&] {
        sys::guarded(
            [&] { listener = host::listener_for_project(destination, gateway.config.session.project); });
    };
    co_await off_thread(work);
    co_return listener;
}

// In the launch's gateway.
Task<Socket> dial_own_server(const Gateway& gateway, sys::IpEndpoint destination) {
    const Inside& inside = *gateway.inside;
    const bool has_namespace = inside.network_namespace >= 0;
    if (!has_namespace || !inside.has_listener(destination)) {
        const host::Listener listener = co_await listener_on_host(gateway, destination);
        if (listener == host::Listener::none) throw sys::Error("nothing listens there", ECONNREFUSED);
        if (listener == host::Listener::foreign || has_namespace) throw Denied("it is the host's", EACCES);
    }
    // Only a filtered network has other addresses than the loopback's.
    if (has_namespace && gateway.config.network.mode != policy::Network::Mode::filtered)
        destination.address = sys::ip(destination.address.is_v4() ? "127.0.0.1" : "::1");
    Socket server(has_namespace ? inside.socket(destination.address, SOCK_STREAM)
                                : sys::ip_socket(destination.address.family(), SOCK_STREAM));
    if (!has_namespace) sys::keep_on_loopback(server.get()); // as the broker has kept the server
    co_await server.connect(destination, timeout);
    co_return server;
}

} // namespace

Task<Socket> dial_launch(Gateway& gateway, sys::IpEndpoint destination) {
    const policy::Session& session = gateway.config.session;
    if (gateway.config.job_nodes.empty()) co_return co_await dial_own_server(gateway, destination);
    if (session.launch_port == 0) throw Denied("the job has no launch");
    static sys::IpAddress last_reached = destination.address;
    std::string failure;
    for (const auto& address : launch_addresses(session, last_reached)) {
        int code = 0;
        try {
            Socket launch(sys::ip_socket(address.family(), SOCK_STREAM));
            const sys::IpEndpoint place{address, session.launch_port};
            code = co_await ask_launch(gateway, launch, place, destination);
            last_reached = address;
            if (code == 0) co_return launch;
        } catch (const std::exception& error) {
            if (failure.empty()) failure = error.what();
            continue;
        }
        if (code == EACCES) throw Denied("it is the host's");
        throw sys::Error("the launch's sandbox has no server at " + destination.text(), code);
    }
    throw Denied("the launch has ended or cannot be reached: " + failure);
}

// Anyone can connect, so of those that have not proved themselves, the oldest makes room.
Task<> serve_job(Gateway& gateway, Socket client) {
    static std::list<Socket*> strangers;
    if (strangers.size() >= max_strangers) (*std::next(strangers.rbegin(), max_strangers - 1))->abort();
    strangers.push_back(&client);
    std::shared_ptr<Socket> listed(&client, [](Socket* it) { strangers.remove(it); });
    const std::string ours = sys::random_token();
    co_await client.write(ours);
    const std::string theirs = co_await client.read_exactly(nonce_size, timeout);
    const auto place = sys::local_endpoint(client.get());
    const std::string expected = proof_of(gateway, "job", ours + theirs, place);
    co_await expect_proof(client, expected);
    listed.reset();
    const std::string request = co_await client.read_head(timeout);
    const sys::HostAndPort named = sys::host_and_port(sys::trim(request));
    const sys::IpEndpoint destination{sys::ip(named.host.c_str()), named.port.value_or(0)};
    std::optional<Socket> server;
    int code = EACCES;
    try {
        if (gateway.judge.means_launch(destination)) {
            server = co_await dial_own_server(gateway, destination);
            code = 0;
        }
    } catch (const std::exception& error) {
        code = errno_of(error);
    }
    const std::string answer = sys::cat(proof_of(gateway, "launch", ours + theirs, place), code, ending);
    co_await client.write(answer);
    if (server) relay(std::move(client), std::move(*server));
}

} // namespace gateway
