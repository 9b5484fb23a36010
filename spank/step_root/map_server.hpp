// The server through which the user's processes use the BPF maps, as policy/wire/egress_requests.hpp
// describes. It runs as root, and also passes on the programs' reports.
#pragma once

#include "spank/step_root/egress_loader.hpp"

#include <thread>

namespace spank {

class MapServer {
public:
    // Sends SUPERVISOR the user's ends of the sockets for requests, denials and held SYNs, or none if there
    // are no maps.
    MapServer(const EgressMaps& maps, int supervisor);
    ~MapServer();

    // Whether the supervisor has said where the gateway is, so that the tasks must be put under the programs.
    [[nodiscard]] bool is_filled() const;

private:
    void serve_requests() const;
    void answer_syn(const egress_flow& flow, int error) const;
    void pass_on_reports() const;

    const EgressMaps& maps_;
    sys::Fd requests_, denials_, held_;
    std::vector<std::jthread> threads_;
};

} // namespace spank
