// The gateway's outward sockets with where each leads, so that those to a host can be ended when it is
// denied.
#pragma once

#include "gateway/filter/judge.hpp"

namespace gateway {

class OpenSockets {
public:
    explicit OpenSockets(const Judge& judge) : judge_(judge) {}

    // For its destination, and for each name that its client sends. It need not be told when the socket is
    // closed.
    void note(int socket, const policy::Destination& destination);
    // Resets those that the rules block by now.
    void end_blocked() const;

private:
    struct Use {
        std::string identity;                                    // the number may be another socket's by now
        std::map<std::string, policy::Destination> destinations; // by name
    };

    const Judge& judge_;
    std::map<int, Use> uses_;
};

} // namespace gateway
