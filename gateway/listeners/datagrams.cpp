// UDP. All that the sandbox sends arrives on one socket. A reply must seem to come from where it was sent, so
// it leaves from a socket inside that has that address. Under the egress programs only DNS comes here, and
// they restore the reply's source address.
#include "audit/log.hpp"
#include "gateway/gateway.hpp"

namespace gateway {
namespace {

constexpr Duration idle_time{120'000};
constexpr size_t max_flows = 1024, max_queries = 1024;

// Its tasks keep it alive, since a container may end before they do.
class Datagrams : public std::enable_shared_from_this<Datagrams> {
public:
    Datagrams(Gateway& gateway, int listener, Origin origin)
        : gateway_(gateway), listener_(listener), origin_(std::move(origin)) {}

    void handle(Datagram datagram) {
        if (is_redirected()) datagram.to = gateway_.redirected_flows.take(datagram.from, datagram.bytes);
        if (datagram.to.port == 0) return;
        if (datagram.to.port == policy::dns_port) {
            if (queries_ < max_queries) start(answer(shared_from_this(), datagram));
            return;
        }
        const Ends ends{datagram.from, datagram.to};
        Flow& flow = flows_.contains(ends) ? *flows_.at(ends) : open_flow(ends);
        flow.last_use = ++uses_;
        send(flow.socket.get(), datagram.bytes.data(), datagram.bytes.size(), 0);
    }

private:
    using Ends = std::pair<sys::IpEndpoint, sys::IpEndpoint>; // the sandbox's, and the far one
    struct Flow {
        explicit Flow(sys::Fd fd) : socket(std::move(fd)) {}
        Socket socket;
        std::uint64_t last_use = 0;
    };

    // Nothing tells us that a client has closed its socket, so the flow that has been quiet longest makes
    // room.
    Flow& open_flow(const Ends& ends) {
        const auto flow = std::make_shared<Flow>(socket_to(ends.second));
        sys::SocketAddress address(ends.second);
        sys::check(connect(flow->socket.get(), address.get(), address.size), "cannot reach ",
                   ends.second.text());
        if (flows_.size() == max_flows) {
            const auto quietest =
                std::ranges::min_element(flows_, {}, [](const auto& it) { return it.second->last_use; });
            quietest->second->socket.abort();
            flows_.erase(quietest);
        }
        flows_[ends] = flow;
        start(bring_replies(shared_from_this(), ends, flow));
        return *flow;
    }

    [[nodiscard]] bool is_redirected() const { return gateway_.redirected_flows.socket >= 0; }

    sys::Fd socket_to(const sys::IpEndpoint& to) {
        if (const auto found = gateway_.containers.members.find(to.address);
            found != gateway_.containers.members.end())
            return found->second->socket(to.address, SOCK_DGRAM);
        const policy::Destination destination = gateway_.judge.check_address(to);
        sys::Fd socket = sys::ip_socket(to.address.family(), SOCK_DGRAM);
        gateway_.open_sockets.note(socket.get(), destination);
        return socket;
    }

    int reply_socket_for(const sys::IpEndpoint& from) {
        if (is_redirected()) return listener_;
        if (!reply_sockets_.contains(from)) {
            if (reply_sockets_.size() == max_flows) reply_sockets_.clear();
            reply_sockets_[from] = origin_->reply_socket(from);
        }
        return reply_sockets_[from].get();
    }

    void reply(const sys::IpEndpoint& from, const sys::IpEndpoint& to, const std::string& bytes) {
        sys::SocketAddress address(to);
        sendto(reply_socket_for(from), bytes.data(), bytes.size(), 0, address.get(), address.size);
    }

    Task<> answer(std::shared_ptr<Datagrams> /*self*/, Datagram query) {
        ++queries_;
        const std::shared_ptr<size_t> counted(&queries_, [](size_t* count) { --*count; });
        const std::string bytes = co_await answer_query(gateway_, origin_, query.bytes, true);
        if (!bytes.empty()) reply(query.to, query.from, bytes);
    }

    Task<> bring_replies(std::shared_ptr<Datagrams> /*self*/, Ends ends, std::shared_ptr<Flow> flow) {
        try {
            while (true) {
                co_await flow->socket.readable(idle_time);
                const std::string bytes = co_await flow->socket.read(SIZE_MAX, idle_time);
                flow->last_use = ++uses_;
                reply(ends.second, ends.first, bytes);
            }
        } catch (const std::exception&) {
            if (!flow->socket.is_aborted()) flows_.erase(ends);
        }
    }

    Gateway& gateway_;
    int listener_;
    Origin origin_;
    std::map<Ends, std::shared_ptr<Flow>> flows_;
    std::uint64_t uses_ = 0;
    std::map<sys::IpEndpoint, sys::Fd> reply_sockets_;
    size_t queries_ = 0;
};

} // namespace

Task<> serve_datagrams(Gateway& gateway, Socket listener, Origin origin) {
    const auto datagrams = std::make_shared<Datagrams>(gateway, listener.get(), origin);
    while (!origin->is_container || origin->holder) {
        co_await listener.readable();
        try {
            if (auto datagram = receive_datagram(listener.get())) datagrams->handle(std::move(*datagram));
        } catch (const sys::Error& error) {
            audit::log(audit::Level::debug, error.what());
        }
    }
}

} // namespace gateway
