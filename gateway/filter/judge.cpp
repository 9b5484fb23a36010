#include "gateway/filter/judge.hpp"

#include "audit/log.hpp"
#include "host/project_servers.hpp"
#include "sys/file.hpp"

#include <span>

#include <unistd.h>

namespace gateway {
namespace {

using Mode = policy::Network::Mode;
constexpr size_t max_addresses = 20'000, max_names = 16;
constexpr off_t max_names_file_size = 16L << 20;

std::string line_for(const std::string& name, const sys::IpAddress& address, bool is_stand_in) {
    return sys::cat(is_stand_in ? "stand-in " : "answer ", address.text(), " ", name, "\n");
}

} // namespace

void deny(const policy::Destination& destination, std::string_view rule) {
    const std::string message = sys::cat(destination.text(), " is denied by ", rule);
    audit::log(audit::Event::network_denial, destination.name.empty() ? destination.text() : destination.name,
               message);
    throw Denied(message);
}

Judge::Judge(const policy::GatewayConfig& config, const HostNetwork& host)
    : rules_(config.session.policy), network_(config.network), closed_(network_, host.addresses),
      project_(config.session.project), domains_(host.search_domains) {
    for (const auto& node : config.job_nodes) {
        node_names_.insert(policy::plain_name(node));
        for (const auto& domain : domains_)
            node_names_.insert(sys::cat(policy::plain_name(node), ".", domain));
    }
    // The sandbox reads /etc/hosts itself, so these names never come to us as queries.
    for (const auto& line : sys::lines(host.hosts_file)) {
        const sys::Strings words = sys::words(sys::before(line, '#'));
        for (size_t i = 1; i < words.size(); ++i)
            if (const auto address = sys::IpAddress::parse(words[0]))
                hosts_file_.emplace(*address, policy::plain_name(words[i]));
    }
}

void Judge::check_mode(const policy::Destination& destination, bool is_through_proxy) const {
    if (network_.mode == Mode::isolated || (network_.mode == Mode::proxied && !is_through_proxy))
        deny(destination, sys::cat("network_filter_mode, which is \"", network_.mode_name(), "\""));
}

void Judge::check(const policy::Destination& destination) const {
    check_rules(destination);
    if (destination.address)
        for (auto [entry, end] = hosts_file_.equal_range(*destination.address); entry != end; ++entry) {
            const policy::Destination named{entry->second, destination.address, destination.port};
            if (const policy::NetworkRule* rule = rules_.blocker(named);
                rule != nullptr && rule->kind != policy::NetworkRule::Kind::any)
                deny(named, rule->reason);
        }
    if (closed_.closes(destination, rules_)) deny(destination, policy::ClosedHosts::rule);
}

bool Judge::is_job_server(const sys::IpEndpoint& endpoint) const {
    if (endpoint.address.is_loopback() && sys::contains(network_.slurm_ports, endpoint.port)) return true;
    return network_.capture == policy::Network::Capture::cgroup &&
           host::listener_for_project(endpoint, project_) == host::Listener::own;
}

bool Judge::means_launch(const sys::IpEndpoint& endpoint) const {
    const auto is_closed = [&](const std::string& name) {
        return closed_.closes({name, endpoint.address, endpoint.port}, rules_);
    };
    return closed_.is_of_launch(endpoint.address) &&
           rules_.port_blocker({"", endpoint.address, endpoint.port}) == nullptr && is_closed("") &&
           std::ranges::all_of(names_of(endpoint.address), is_closed);
}

sys::Strings Judge::names_of(const sys::IpAddress& address) const {
    sys::Strings names;
    for (auto [entry, end] = hosts_file_.equal_range(address); entry != end; ++entry)
        names.push_back(entry->second);
    if (const auto found = answered_.find(address); found != answered_.end())
        names.insert(names.end(), found->second.begin(), found->second.end());
    return names;
}

void Judge::check_rules(const policy::Destination& destination) const {
    check_mode(destination, true);
    if (const policy::NetworkRule* rule = rules_.blocker(destination)) deny(destination, rule->reason);
}

void Judge::check_lookup(const std::string& name) const {
    if (node_names_.contains(name)) return;
    check_mode({name, std::nullopt, 0}, false);
    if (const policy::NetworkRule* rule = rules_.lookup_blocker(name))
        deny({name, std::nullopt, 0}, rule->reason);
}

bool Judge::is_search_guess(const std::string& name) const {
    const policy::NetworkRule* rule = rules_.lookup_blocker(name);
    return rule != nullptr && rule->kind == policy::NetworkRule::Kind::any &&
           std::ranges::any_of(domains_,
                               [&](const std::string& domain) { return name.ends_with("." + domain); });
}

// On the web's ports a client says which name it means, and that is judged later. Elsewhere, the last look-up
// is the best sign.
bool Judge::may_mean_allowed_name(const sys::IpEndpoint& endpoint) const {
    const auto found = answered_.find(endpoint.address);
    if (found == answered_.end()) return false;
    const auto is_allowed = [&](const std::string& name) {
        return !blocks({name, endpoint.address, endpoint.port});
    };
    return endpoint.port == 80 || endpoint.port == 443 ? std::ranges::any_of(found->second, is_allowed)
                                                       : is_allowed(found->second.back());
}

// An address may have several names, and we do not know which the client meant. One that a rule blocks denies
// the connection, unless the sandbox has looked up another that is allowed.
policy::Destination Judge::destination_at(const sys::IpEndpoint& endpoint) const {
    policy::Destination chosen{"", endpoint.address, endpoint.port};
    check_mode(chosen, endpoint.address.is_loopback());
    if (endpoint.address == policy::sinkhole)
        throw Denied("its name is denied; `agent-sandbox explain HOST` says by which rule");
    if (const auto found = stand_ins_.find(endpoint.address); found != stand_ins_.end())
        return {found->second, std::nullopt, endpoint.port};
    const sys::Strings names = names_of(endpoint.address);
    // The agent can point a domain of its own anywhere, so that must not lift a block on one in /etc/hosts.
    const std::span listed(names.data(), hosts_file_.count(endpoint.address));
    const bool is_shared = may_mean_allowed_name(endpoint);
    for (const auto& name : names) {
        const policy::Destination named{name, endpoint.address, endpoint.port};
        const policy::NetworkRule* rule = rules_.blocker(named);
        if (rule != nullptr && is_shared && !sys::contains(listed, name)) continue;
        if (rule != nullptr && rule->kind != policy::NetworkRule::Kind::any) deny(named, rule->reason);
        if (chosen.name.empty() ||
            (rule == nullptr && (!rules_.names_server(chosen) || rules_.blocker(chosen) != nullptr)))
            chosen = named;
    }
    if (!asks_for(chosen)) check(chosen);
    return chosen;
}

policy::Destination Judge::check_address(const sys::IpEndpoint& endpoint) const {
    policy::Destination destination = destination_at(endpoint);
    check(destination);
    if (!destination.address) sys::fail("the address of ", destination.name, " must be looked up again");
    return destination;
}

bool Judge::is_looked_up(const std::string& name) const {
    return node_names_.contains(name) || rules_.lookup_blocker(name) == nullptr;
}

// It lies in 240.0.0.0/5, which is reserved. A hash gives a name the same one after a restart.
std::optional<sys::IpAddress> Judge::stand_in_for(const std::string& name) {
    if (network_.mode != Mode::filtered || is_looked_up(name) || !asks_for({name, std::nullopt, 0}))
        return std::nullopt;
    // A resolver that is going through its search list must get to the name that is allowed.
    if (const std::string typed = as_typed(name);
        is_looked_up(typed) || (typed != name && std::ranges::any_of(domains_, [&](const std::string& it) {
                                    return is_looked_up(sys::cat(typed, ".", it));
                                })))
        return std::nullopt;
    const size_t hash = std::hash<std::string>()(name);
    const std::array bytes{static_cast<char>(240 | (hash >> 24 & 7)), static_cast<char>(hash >> 16),
                           static_cast<char>(hash >> 8), static_cast<char>(hash)};
    const sys::IpAddress address = sys::IpAddress::from_bytes({bytes.data(), bytes.size()});
    if (stand_ins_.size() >= max_addresses) stand_ins_.clear();
    if (std::exchange(stand_ins_[address], name) != name) keep(name, address, true);
    return address;
}

void Judge::check_sent_name(policy::Destination claim, const policy::Destination& connection) const {
    if (!claim.address) claim.address = connection.address;
    check_rules(claim);
}

std::string Judge::as_typed(const std::string& name) const {
    for (const auto& domain : domains_)
        if (name.ends_with("." + domain)) return name.substr(0, name.size() - domain.size() - 1);
    return name;
}

void Judge::remember(const std::string& name, const sys::IpAddress& address) {
    if (answered_.size() >= max_addresses) answered_.clear();
    std::deque<std::string>& names = answered_[address];
    if (!names.empty() && names.back() == name) return;
    std::erase(names, name);
    names.push_back(name);
    if (names.size() > max_names) names.pop_front();
    keep(name, address, false);
}

// Clients keep the addresses that they have looked up, so a gateway that starts again must know their names.
void Judge::keep(const std::string& name, const sys::IpAddress& address, bool is_stand_in) {
    if (names_file_ < 0) return;
    std::string text = line_for(name, address, is_stand_in);
    if (lseek(names_file_, 0, SEEK_END) > max_names_file_size && ftruncate(names_file_, 0) == 0) {
        lseek(names_file_, 0, SEEK_SET);
        for (const auto& [known, its_name] : stand_ins_) text += line_for(its_name, known, true);
        for (const auto& [known, names] : answered_) text += line_for(names.back(), known, false);
    }
    sys::write_all(names_file_, text);
}

void Judge::keep_names_in(int file) {
    for (const auto& line : sys::lines(sys::read_file(sys::fd_path(file)))) {
        const sys::Strings words = sys::words(line);
        if (words.size() == 3 && words[0] == "answer") remember(words[2], sys::ip(words[1].c_str()));
        if (words.size() == 3 && words[0] == "stand-in") stand_ins_[sys::ip(words[1].c_str())] = words[2];
    }
    names_file_ = file;
}

} // namespace gateway
