#include "policy/network/closed_hosts.hpp"

namespace policy {

ClosedHosts::ClosedHosts(const Network& network, const std::vector<sys::IpAddress>& own)
    : own_(own.begin(), own.end()), published_(network.published) {
    for (const auto& text : network.launch_addresses) launch_.insert(sys::ip(text.c_str()));
    launch_.insert({sys::ip(own_address), sys::ip(own_address_v6)});
}

bool ClosedHosts::closes(const Destination& destination, const NetworkRules& rules) const {
    if (!destination.address || destination.address->is_loopback() || rules.names_server(destination))
        return false;
    if (launch_.contains(*destination.address)) return !sys::contains(published_, destination.port);
    return own_.contains(*destination.address);
}

std::set<sys::IpAddress> ClosedHosts::addresses() const {
    std::set<sys::IpAddress> all = own_;
    all.insert(launch_.begin(), launch_.end());
    return all;
}

} // namespace policy
