#include "spank/step_root/map_server.hpp"

#include "policy/wire/egress_requests.hpp"
#include "sys/socket.hpp"

#include <sys/socket.h>

namespace spank {

using policy::EgressRequest;

MapServer::MapServer(const EgressMaps& maps, int supervisor) : maps_(maps) {
    if (!maps.ports) {
        sys::send_message(supervisor, "");
        return;
    }
    auto requests = sys::socket_pair(SOCK_SEQPACKET);
    auto denials = sys::socket_pair(SOCK_SEQPACKET);
    requests_ = std::move(requests.first);
    denials_ = std::move(denials.first);
    sys::send_message(supervisor, "", {requests.second.get(), denials.second.get()});
    for (const auto work : {&MapServer::serve_requests, &MapServer::pass_on_denials})
        threads_.emplace_back([this, work] {
            sys::guarded([&] { (this->*work)(); });
            if (work == &MapServer::serve_requests) shutdown(requests_.get(), SHUT_RDWR);
        });
}

MapServer::~MapServer() {
    for (const sys::Fd* socket : {&requests_, &denials_}) shutdown(socket->get(), SHUT_RDWR);
}

bool MapServer::is_filled() const {
    const __u32 index = 0;
    __u32 port = 0;
    return sys::find_in_map(maps_.ports.get(), &index, &port) && port != 0;
}

// The kernel checks each key, and the maps are this step's alone.
void MapServer::serve_requests() const {
    for (EgressRequest request; sys::receive_packet(requests_.get(), request);) {
        if (request.kind == EgressRequest::put_verdict) {
            sys::put_in_map(maps_.verdicts.get(), &request.rule, &request.value);
        } else if (request.kind == EgressRequest::erase_verdict) {
            sys::erase_from_map(maps_.verdicts.get(), &request.rule);
        } else if (request.kind == EgressRequest::put_port) {
            sys::put_in_map(maps_.ports.get(), &request.rule.port, &request.value);
        } else {
            request.value =
                static_cast<__u32>(sys::find_in_map(maps_.flows.get(), &request.flow, &request.destination) &&
                                   sys::erase_from_map(maps_.flows.get(), &request.flow));
            sys::send_packet(requests_.get(), request);
        }
    }
}

// Each send blocks until the supervisor has room, so a flood of denials cannot keep root busy.
void MapServer::pass_on_denials() const {
    if (!maps_.denials) return;
    const auto read_denial = denial_reader(
        maps_.denials.get(), [this](const egress_flow& denial) { sys::send_packet(denials_.get(), denial); });
    while (sys::wait_readable({denials_.get(), maps_.denials.get()}) == 1) read_denial();
}

} // namespace spank
