#include "policy/network/egress_table.hpp"

#include "policy/network/closed_hosts.hpp"

#include <cstring>

namespace policy {
namespace {

using Kind = NetworkRule::Kind;

// Wider ones sort first.
struct Range {
    unsigned bits = 0;
    sys::IpAddress address;

    [[nodiscard]] bool holds(const Range& other) const {
        return bits <= other.bits && other.address.masked(bits) == address;
    }
    auto operator<=>(const Range&) const = default;
};

std::vector<Range> ranges_of(const sys::Strings& texts) {
    std::vector<Range> ranges;
    for (const auto& text : texts)
        for (const auto& rule : parse_network_rule(text)) ranges.push_back({rule.bits, rule.address});
    return ranges;
}

bool lies_in(const Range& range, const std::vector<Range>& others) {
    return std::ranges::any_of(others, [&](const Range& other) { return other.holds(range); });
}

// Lists every range and port that a rule names. All addresses of a range that are in no narrower range have
// the same verdict, so one entry is enough for each.
class Flattener {
public:
    Flattener(const NetworkRules& rules, const Network& network, const JobAddresses& addresses)
        : rules_(rules), network_(network), closed_(network, addresses.own), nodes_(addresses.nodes),
          fabric_(ranges_of(addresses.fabric)) {
        for (const auto& some :
             {loopback_, fabric_,
              ranges_of({"::/0", "0.0.0.0/0", sinkhole.text(), own_address, own_address_v6})})
            ranges_.insert(some.begin(), some.end());
        for (const auto& hosts : {nodes_, closed_.addresses()})
            for (const auto& address : hosts) ranges_.insert({all_bits, address});
        for (const auto& some : {network.published, network.slurm_ports})
            ports_.insert(some.begin(), some.end());
        for (const NetworkRule* rule : rules.all()) {
            ports_.insert(rule->port);
            if (rule->kind == Kind::range) ranges_.insert({rule->bits, rule->address});
            if (rule->exception && rule->kind != Kind::range && rule->kind != Kind::any)
                excepted_by_name_.insert(rule->port);
        }
        for (const auto& range : ranges_) sizes_.insert(range.bits);
    }

    // Wider ranges come first, so an entry is needed only where the table so far would be wrong.
    std::vector<EgressEntry> flatten() {
        std::vector<EgressEntry> entries;
        for (const std::uint16_t port : ports_)
            for (const Range& range : ranges_) {
                const egress_verdict verdict = judge(range, port);
                if (const auto own = look_up(range, port); (own ? own : look_up(range, 0)) == verdict)
                    continue;
                table_[{port, range}] = verdict;
                entries.push_back({port, range.address, range.bits, verdict});
            }
        return entries;
    }

private:
    [[nodiscard]] egress_verdict judge(const Range& range, std::uint16_t port) const {
        const Destination destination{"", range.address, port, range.bits};
        const bool is_local = lies_in(range, loopback_);
        if (port == dns_port) return EGRESS_RESOLVER;
        if (is_local && port == proxy_port) return EGRESS_RELAYED;
        const bool is_host = range.bits == all_bits;
        const bool is_here = is_local || (is_host && closed_.is_this_host(range.address));
        if (is_here || (is_host && nodes_.contains(range.address))) {
            if (rules_.port_blocker(destination) != nullptr) return EGRESS_DENIED;
            return !is_here || is_open_here(destination, is_local) ? EGRESS_DIRECT : EGRESS_LOCAL;
        }
        if (range == Range{all_bits, sinkhole}) return EGRESS_BY_NAME;
        if (is_host && may_mean_launch(destination, range.address)) return EGRESS_BY_NAME;
        if (network_.mode != Network::Mode::filtered) return EGRESS_DENIED;
        const NetworkRule* block = rules_.blocker(destination);
        if (block == nullptr && is_host && closed_.closes(destination, rules_)) return EGRESS_BY_NAME;
        if (block == nullptr) return lies_in(range, fabric_) ? EGRESS_DIRECT : EGRESS_RELAYED;
        return can_be_lifted(*block, port) ? EGRESS_BY_NAME : EGRESS_DENIED;
    }

    [[nodiscard]] bool can_be_lifted(const NetworkRule& block, std::uint16_t port) const {
        return block.kind == Kind::any && (rules_.asks() || excepted_by_name_.contains(port) ||
                                           (block.port == 0 && excepted_by_name_.contains(0)));
    }

    [[nodiscard]] bool may_mean_launch(const Destination& destination, const sys::IpAddress& address) const {
        return closed_.is_of_launch(address) && rules_.port_blocker(destination) == nullptr &&
               closed_.closes(destination, rules_);
    }

    [[nodiscard]] bool is_open_here(const Destination& destination, bool is_loopback) const {
        return (is_loopback && sys::contains(network_.slurm_ports, destination.port)) ||
               (network_.mode != Network::Mode::isolated && rules_.names_server(destination) &&
                rules_.blocker(destination) == nullptr);
    }

    [[nodiscard]] std::optional<egress_verdict> look_up(const Range& range, std::uint16_t port) const {
        for (auto bits = sizes_.lower_bound(range.bits); bits != sizes_.end(); ++bits)
            if (const auto found = table_.find({port, {*bits, range.address.masked(*bits)}});
                found != table_.end())
                return found->second;
        return std::nullopt;
    }

    const NetworkRules& rules_;
    const Network& network_;
    ClosedHosts closed_;
    const std::set<sys::IpAddress>& nodes_;
    std::vector<Range> fabric_, loopback_ = ranges_of({"127.0.0.0/8", "0.0.0.0", "::1", "::"});
    std::set<Range> ranges_;
    std::set<unsigned, std::greater<>> sizes_;
    std::set<std::uint16_t> ports_{0, dns_port, proxy_port}, excepted_by_name_;
    std::map<std::pair<std::uint16_t, Range>, egress_verdict> table_;
};

} // namespace

std::vector<EgressEntry> egress_table(const NetworkRules& rules, const Network& network,
                                      const JobAddresses& addresses) {
    return Flattener(rules, network, addresses).flatten();
}

egress_endpoint to_kernel(const sys::IpEndpoint& endpoint) {
    egress_endpoint result{{}, endpoint.port};
    std::memcpy(result.address, endpoint.address.bytes.data(), sizeof result.address);
    return result;
}

sys::IpEndpoint from_kernel(const egress_endpoint& endpoint) {
    sys::IpEndpoint result{{}, static_cast<std::uint16_t>(endpoint.port)};
    std::memcpy(result.address.bytes.data(), endpoint.address, sizeof endpoint.address);
    return result;
}

} // namespace policy
