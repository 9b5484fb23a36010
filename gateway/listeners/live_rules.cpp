// Rules that change while the session runs: taking on the user's answers, and asking for one.
#include "audit/log.hpp"
#include "gateway/gateway.hpp"
#include "policy/wire/request.hpp"
#include "sys/socket.hpp"

#include <ranges>

namespace gateway {
namespace {

constexpr unsigned long seconds_held = 120;

} // namespace

bool take_updates(Gateway& gateway) {
    while (sys::wait_readable({policy::service_exit_socket}, Duration(0))) {
        auto message = sys::receive_message(policy::service_exit_socket);
        if (!message) return false;
        auto fresh = sys::decode<policy::GatewayConfig>(sys::content_of(message->fds.at(0)));
        gateway.judge.set_rules(fresh.session.policy);
        // Other tasks hold references into the rest.
        gateway.config.session.policy.list("network_blocklist_except") =
            fresh.session.policy.list("network_blocklist_except");
        gateway.config.layout = std::move(fresh.layout);
        gateway.config.restrictions = std::move(fresh.restrictions);

        gateway.open_sockets.end_blocked();
        for (auto& listener : message->fds | std::views::drop(1))
            start(serve_captured(gateway, Socket(std::move(listener)), gateway.inside));
    }
    return true;
}

Task<> ask_user(Gateway& gateway, policy::Destination destination) {
    if (gateway.request_socket < 0 || !gateway.judge.asks_for(destination)) co_return;
    if (!destination.name.empty()) destination.address.reset();
    try {
        Socket granter(sys::connect_to(sys::fd_path(gateway.request_socket), SOCK_SEQPACKET | SOCK_NONBLOCK));
        const std::string request = sys::encode(policy::Request{
            policy::Request::Kind::host, destination.text(), false, "a program is connecting", seconds_held});
        co_await granter.write(request);
        co_await granter.readable();
        take_updates(gateway); // the new rules were sent before the reply
    } catch (const sys::Error& error) {
        audit::log(audit::Level::warn, error.what());
    }
}

} // namespace gateway
