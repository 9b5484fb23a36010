#include "spank/step_root/map_server.hpp"

#include "policy/network/egress_table.hpp"
#include "policy/wire/egress_requests.hpp"
#include "sys/socket.hpp"
#include "sys/syn.hpp"

#include <sys/socket.h>

namespace spank {

using policy::EgressRequest;

MapServer::MapServer(const EgressMaps& maps, int supervisor) : maps_(maps) {
    if (!maps.ports) {
        sys::send_message(supervisor, "");
        return;
    }
    std::vector<sys::Fd> theirs;
    for (sys::Fd* ours : {&requests_, &denials_, &held_})
        std::tie(*ours, theirs.emplace_back()) = sys::socket_pair(SOCK_SEQPACKET);
    sys::send_message(supervisor, "", sys::numbers_of(theirs));
    for (const auto work : {&MapServer::serve_requests, &MapServer::pass_on_reports})
        threads_.emplace_back([this, work] {
            sys::guarded([&] { (this->*work)(); });
            if (work == &MapServer::serve_requests) shutdown(requests_.get(), SHUT_RDWR);
        });
}

MapServer::~MapServer() {
    for (const sys::Fd* socket : {&requests_, &denials_, &held_}) shutdown(socket->get(), SHUT_RDWR);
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
        } else if (request.kind == EgressRequest::answer_syn) {
            answer_syn(request.flow, static_cast<int>(request.value));
        } else {
            egress_redirect redirect{};
            request.value =
                static_cast<__u32>(sys::find_in_map(maps_.flows.get(), &request.flow, &redirect) &&
                                   (request.flow.protocol != IPPROTO_TCP || redirect.is_connected != 0) &&
                                   sys::erase_from_map(maps_.flows.get(), &request.flow));
            request.destination = redirect.destination;
            sys::send_packet(requests_.get(), request);
        }
    }
}

// The packet is made of a SYN that the step has sent, as the kernel recorded it. The user only chooses which.
void MapServer::answer_syn(const egress_flow& flow, int error) const {
    egress_redirect redirect{};
    if (flow.protocol != IPPROTO_TCP || !sys::find_in_map(maps_.flows.get(), &flow, &redirect)) return;
    const sys::Syn syn{
        policy::from_kernel(flow.endpoint), policy::from_kernel(redirect.gateway),
        sys::tcp_header_in({reinterpret_cast<const char*>(redirect.syn), sizeof redirect.syn})};
    // With IPV6_FREEBIND a job can give any source address, and the answer would go there.
    if (syn.header.empty() ||
        (!syn.from.address.is_loopback() && !sys::contains(sys::own_addresses(), syn.from.address)))
        return;
    const sys::Fd raw = sys::raw_sender(syn.to.address.family());
    if (error == 0)
        sys::release_syn(raw.get(), syn);
    else
        sys::refuse_syn(raw.get(), syn, error);
}

// Each send blocks until its reader has room, so a flood of reports cannot keep root busy.
void MapServer::pass_on_reports() const {
    if (!maps_.reports) return;
    const auto read_report = report_reader(maps_.reports.get(), [this](const egress_report& report) {
        sys::send_packet((report.is_held != 0 ? held_ : denials_).get(), report);
    });
    while (sys::wait_readable({denials_.get(), maps_.reports.get()}) == 1) read_report();
}

} // namespace spank
