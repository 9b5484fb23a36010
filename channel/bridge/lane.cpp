#include "channel/bridge/lane.hpp"

#include "sys/socket.hpp"

#include <fcntl.h>

namespace channel {

Reply Lane::receive(std::vector<sys::Fd>* fds) {
    fcntl(socket_.get(), F_SETFL, 0); // Asio has made it non-blocking if it has waited for it
    auto reply = sys::receive<Reply>(socket_.get(), "the channel's runner", fds);
    if (!reply.error.empty()) sys::fail(reply.error);
    return reply;
}

Reply Lane::call_now(const Call& call, std::vector<sys::Fd>* fds) {
    sys::send(socket_.get(), call);
    return receive(fds);
}

gateway::Task<Reply> Lane::call(Call::Kind kind, sys::Strings words, std::vector<sys::Fd>* fds) {
    while (is_busy_) co_await gateway::pause(gateway::Duration(20));
    sys::send(socket_.get(), Call{kind, std::move(words)});
    is_busy_ = true;
    co_await socket_.readable();
    is_busy_ = false;
    co_return receive(fds);
}

} // namespace channel
