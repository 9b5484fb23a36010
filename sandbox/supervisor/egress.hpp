// The supervisor's side of the BPF egress programs: it sends them the rules and the gateway's ports, and logs
// their denials.
#pragma once

#include "policy/network/egress_table.hpp"
#include "policy/network/network_rules.hpp"
#include "policy/wire/egress_requests.hpp"
#include "sandbox/supervisor/supervisor.hpp"

namespace sandbox {

// To the root process that holds the programs' maps. They are empty if this node has no programs.
struct EgressSockets {
    sys::Fd requests, denials, held;
};
EgressSockets receive_egress_sockets(int socket);

class EgressFilter {
public:
    // FABRIC holds the ranges where connections that the rules allow need no gateway.
    EgressFilter(const EgressSockets& sockets, const policy::Session& session, policy::Network network,
                 const sys::Strings& fabric, Supervisor& supervisor);
    EgressFilter(const EgressFilter&) = delete;
    EgressFilter& operator=(const EgressFilter&) = delete;
    ~EgressFilter() = default;

private:
    // Brings the map of verdicts in line with the rules.
    void send_verdicts();
    void send(const policy::EgressRequest& request) const;
    void log(const egress_report& denial) const noexcept;

    int requests_;
    policy::JobAddresses addresses_;
    std::vector<policy::EgressEntry> entries_;
    policy::NetworkRules rules_;
    policy::Network network_;
    std::vector<sys::Fd> gateway_sockets_;
};

} // namespace sandbox
