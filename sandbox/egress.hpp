// The user's side of the egress programs: tells them the rules and where the gateway is, and logs their
// denials.
#pragma once

#include "policy/network_rules.hpp"
#include "sandbox/egress_loader.hpp"
#include "sandbox/supervisor.hpp"

namespace sandbox {

// From root to the user. Absent maps arrive absent.
void send_maps(int socket, const EgressMaps& maps);
EgressMaps receive_maps(int socket);

// Whether this process can use the maps.
bool can_fill(const EgressMaps& maps);
// Whether an EgressFilter has, so that tasks must be put under the programs.
bool is_filled(const EgressMaps& maps);

class EgressFilter {
public:
    // FABRIC holds the ranges where connections that the rules allow need no gateway.
    EgressFilter(const EgressMaps& maps, const policy::Session& session, const policy::Network& network,
                 const sys::Strings& fabric, Supervisor& supervisor);
    EgressFilter(const EgressFilter&) = delete;
    EgressFilter& operator=(const EgressFilter&) = delete;
    ~EgressFilter() = default;

private:
    void log(const egress_flow& denial) const noexcept;

    policy::NetworkRules rules_;
    policy::Network network_;
    std::vector<sys::Fd> gateway_sockets_;
};

} // namespace sandbox
