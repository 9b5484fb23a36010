// The bridge's end of a lane to the runner. Each call throws the runner's error.
#pragma once

#include "channel/calls.hpp"
#include "gateway/io/io.hpp"

namespace channel {

class Lane {
public:
    explicit Lane(int socket) : socket_(sys::Fd(socket)) {}

    // No other task runs meanwhile. One lane is used either in this way or in the next.
    Reply call_now(const Call& call, std::vector<sys::Fd>* fds = nullptr);
    gateway::Task<Reply> call(Call::Kind kind, sys::Strings words, std::vector<sys::Fd>* fds = nullptr);

private:
    Reply receive(std::vector<sys::Fd>* fds);

    gateway::Socket socket_;
    bool is_busy_ = false;
};

} // namespace channel
