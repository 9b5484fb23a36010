// A client inside stays in connect until the gateway has reached the destination, and fails as the gateway
// does. Each way of capture holds the client back by other means.
#include "audit/log.hpp"
#include "gateway/gateway.hpp"
#include "policy/network/egress_table.hpp"
#include "sys/socket.hpp"
#include "sys/syn.hpp"

namespace gateway {
namespace {

constexpr size_t max_held = 8192;
constexpr Duration time_to_arrive{500}, time_before_repeat{10}, time_of_quick_result{2},
    broker_timeout{30'000};

void hold_syn(Gateway& gateway, const std::shared_ptr<Socket>& raw, const Origin& origin,
              const Datagram& packet) {
    sys::Syn syn{packet.from, packet.to, sys::tcp_header_in(packet.bytes, packet.from.address.is_v4())};
    if (syn.header.empty()) return;
    syn.from.port = static_cast<std::uint16_t>(static_cast<unsigned char>(syn.header[0]) << 8 |
                                               static_cast<unsigned char>(syn.header[1]));
    // A program that has looked up its host's name expects to find its own servers there.
    if (!origin->is_container && gateway.config.job_nodes.empty() && gateway.judge.means_launch(syn.to) &&
        origin->has_listener(syn.to)) {
        sys::release_syn(raw->get(), syn, sys::SynTag::not_diverted);
        return;
    }
    gateway.held_connections.add({origin.get(), syn.from, syn.to}, dial_captured(gateway, origin, syn.to),
                                 [raw, syn](int error) {
                                     if (error == 0)
                                         sys::release_syn(raw->get(), syn);
                                     else
                                         sys::refuse_syn(raw->get(), syn, error);
                                 });
}

// Or its end. The event loop alone may also wake us for one that has been read already.
Task<> packet_on(Socket& socket, Duration timeout = {}) {
    do co_await socket.readable(timeout);
    while (!sys::wait_readable({socket.get()}, Duration(0)));
}

struct BrokerChannel {
    Socket socket;
    bool has_result = false;
};

// The broker keeps a client that does not block waiting only until this, or the result, has come.
Task<> report_progress(std::weak_ptr<BrokerChannel> weak) {
    co_await pause(time_of_quick_result);
    if (const auto channel = weak.lock(); channel && !channel->has_result)
        sys::send_packet(channel->socket.get(), EINPROGRESS);
}

// The broker sends the destination. It gets an errno, and after 0 sends its end of the client's connection.
Task<> serve_brokered(Gateway& gateway, Socket socket) {
    const auto channel = std::make_shared<BrokerChannel>(BrokerChannel{std::move(socket)});
    const int broker = channel->socket.get();
    sys::IpEndpoint destination;
    if (!sys::receive_packet(broker, destination)) co_return;
    start(report_progress(channel));
    Dialled dialled;
    try {
        dialled = co_await dial_captured(gateway, gateway.inside, destination);
    } catch (const std::exception& error) {
        sys::send_packet(broker, errno_of(error));
        co_return;
    }
    channel->has_result = true;
    sys::send_packet(broker, 0);
    co_await packet_on(channel->socket, broker_timeout);
    auto message = sys::receive_message(broker);
    if (!message) co_return;
    Socket client(std::move(message->fds.at(0)));
    stop_pacing(client);
    start(serve_dialled(gateway, gateway.inside, std::move(client), destination, std::move(dialled)));
}

} // namespace

void HeldConnections::add(const Ends& ends, Task<Dialled> dial, Answer answer) {
    if (held_.size() == max_held && !held_.contains(ends)) return;
    const auto [entry, is_new] = held_.try_emplace(ends);
    entry->second.answer = std::move(answer);
    if (is_new)
        start(complete(ends, std::move(dial))); // which may erase the entry at once
    else if (entry->second.dialled)
        entry->second.answer(0);
}

Task<> HeldConnections::complete(Ends ends, Task<Dialled> dial) {
    int failure = 0;
    try {
        Dialled dialled = co_await std::move(dial);
        Held& held = held_.at(ends);
        held.dialled = std::move(dialled);
        held.answer(0);
        if (!std::exchange(is_dropping_, true)) start(drop_abandoned());
        co_return;
    } catch (const std::exception& error) {
        audit::log(audit::Level::debug, error.what());
        failure = errno_of(error);
    }
    const Answer answer = held_.extract(ends).mapped().answer;
    if (failure == ETIMEDOUT) co_return; // the client's own time is up by now
    answer(failure);
    if (failure == ECONNREFUSED) co_return;
    // The kernel ignores an ICMP error that comes while the client is still within its call of connect.
    co_await pause(time_before_repeat);
    if (!held_.contains(ends)) answer(failure);
}

// A client may have given up while we dialled. Nothing tells us so, but it does not arrive.
Task<> HeldConnections::drop_abandoned() {
    while (!held_.empty()) {
        co_await pause(time_to_arrive);
        std::erase_if(held_, [](const auto& it) { return it.second.is_overdue; });
        for (auto& [ends, held] : held_) held.is_overdue = held.dialled.has_value();
    }
    is_dropping_ = false;
}

std::optional<Dialled> HeldConnections::take(const Ends& ends) {
    const auto found = held_.find(ends);
    if (found == held_.end() || !found->second.dialled) return std::nullopt;
    return std::move(held_.extract(found).mapped().dialled);
}

Task<> serve_syns(Gateway& gateway, Socket raw, Origin origin) {
    const auto shared = std::make_shared<Socket>(std::move(raw));
    while (!origin->is_container || origin->holder) {
        co_await shared->readable();
        if (auto packet = receive_datagram(shared->get()))
            sys::guarded([&] { hold_syn(gateway, shared, origin, *packet); });
    }
}

Task<> serve_held_flows(Gateway& gateway, Socket reports) {
    while (true) {
        co_await packet_on(reports);
        egress_report report{};
        if (!sys::receive_packet(reports.get(), report)) co_return;
        const sys::IpEndpoint source = policy::from_kernel(report.flow.endpoint);
        const sys::IpEndpoint destination = policy::from_kernel(report.destination);
        gateway.held_connections.add(
            {gateway.inside.get(), source, destination}, dial_captured(gateway, gateway.inside, destination),
            [&gateway, source](int error) { gateway.redirected_flows.answer(source, error); });
    }
}

Task<> serve_broker(Gateway& gateway, Socket broker) {
    while (true) {
        co_await packet_on(broker);
        std::optional<sys::Message> message;
        if (!sys::error_of([&] { message = sys::receive_message(broker.get()); }).empty()) continue;
        if (!message) co_return;
        if (!message->fds.empty()) start(serve_brokered(gateway, Socket(std::move(message->fds[0]))));
    }
}

} // namespace gateway
