// The Judge applies the network rules to the sandbox's connections and look-ups, and logs each denial.
#pragma once

#include "policy/network/closed_hosts.hpp"
#include "policy/wire/service_config.hpp"
#include "sys/error.hpp"

#include <deque>

namespace gateway {

// The message says what was denied, and by which rule.
struct Denied : sys::Error {
    using sys::Error::Error;
};

// Logs the denial, and throws Denied.
[[noreturn]] void deny(const policy::Destination& destination, std::string_view rule);

struct HostNetwork {
    std::vector<sys::IpAddress> addresses;
    sys::Strings search_domains;
    std::string hosts_file; // the content of /etc/hosts
};

class Judge {
public:
    Judge(const policy::GatewayConfig& config, const HostNetwork& host);

    // Takes on the names that an earlier gateway has left in the FILE, and adds the new ones to that.
    void keep_names_in(int file);

    void set_rules(const policy::Policy& policy) { rules_ = policy::NetworkRules(policy); }
    [[nodiscard]] bool blocks(const policy::Destination& destination) const {
        return rules_.blocker(destination) != nullptr;
    }
    [[nodiscard]] bool asks_for(const policy::Destination& destination) const {
        return network_.mode != policy::Network::Mode::isolated && rules_.asks_for(destination);
    }
    // For a name that the user may be asked for: an address that stands for it, and is never routed. Looking
    // the name up before the user has agreed would let data out.
    std::optional<sys::IpAddress> stand_in_for(const std::string& name);

    // Each throws Denied.
    void check(const policy::Destination& destination) const;
    void check_lookup(const std::string& name) const;
    // Whether a resolver may have made the name up from its search list, and should be left to try the next.
    [[nodiscard]] bool is_search_guess(const std::string& name) const;
    // For a connection that names only an address. Returns it with a name that it was looked up by, if there
    // is one.
    [[nodiscard]] policy::Destination check_address(const sys::IpEndpoint& endpoint) const;
    // The same, but it passes a destination that the user may be asked for. That of a stand-in has only the
    // name.
    [[nodiscard]] policy::Destination destination_at(const sys::IpEndpoint& endpoint) const;
    // For a name that a client sent on an allowed connection.
    void check_sent_name(policy::Destination claim, const policy::Destination& connection) const;
    // Whether ENDPOINT is a server of slurmstepd's, or one of the project's own on this node. No mode or rule
    // keeps a job from those. It may block.
    [[nodiscard]] bool is_job_server(const sys::IpEndpoint& endpoint) const;
    // Whether ENDPOINT is on the launch's host, and can only mean a server in the launch's sandbox.
    [[nodiscard]] bool means_launch(const sys::IpEndpoint& endpoint) const;
    [[nodiscard]] bool is_on_node(const sys::IpEndpoint& endpoint) const {
        return !node_names_.empty() && closed_.is_this_host(endpoint.address);
    }

    // Without a domain of the search list at its end.
    [[nodiscard]] std::string as_typed(const std::string& name) const;
    void remember(const std::string& name, const sys::IpAddress& address);

private:
    void keep(const std::string& name, const sys::IpAddress& address, bool is_stand_in);
    [[nodiscard]] sys::Strings names_of(const sys::IpAddress& address) const;
    [[nodiscard]] bool is_looked_up(const std::string& name) const;
    [[nodiscard]] bool may_mean_allowed_name(const sys::IpEndpoint& endpoint) const;
    void check_rules(const policy::Destination& destination) const;
    void check_mode(const policy::Destination& destination, bool is_through_proxy) const;

    policy::NetworkRules rules_;
    policy::Network network_;
    policy::ClosedHosts closed_;
    std::string project_;
    sys::Strings domains_;
    std::set<std::string> node_names_;
    std::multimap<sys::IpAddress, std::string> hosts_file_;
    std::map<sys::IpAddress, std::deque<std::string>> answered_;
    std::map<sys::IpAddress, std::string> stand_ins_;
    int names_file_ = -1;
};

} // namespace gateway
