#include "chaperon/commands/mail.hpp"

#include "chaperon/failure.hpp"
#include "policy/network/network_rules.hpp"

namespace chaperon {
namespace {

bool is_blocked(policy::Policy policy, const std::string& domain) {
    const std::string& mode = policy.text("network_filter_mode");
    if (mode == "open") return false;
    if (mode == "isolated") policy.list("network_blocklist").push_back({"*", "the mode"});
    return policy::NetworkRules(policy).lookup_blocker(domain) != nullptr;
}

} // namespace

void check_mail(const policy::Policy& policy, const std::string& addresses) {
    for (const auto& address : sys::split(addresses, ',')) {
        const sys::Strings parts = sys::split(address, '@');
        if (address.starts_with('-') || !sys::is_made_of(address, "@.+-") || parts.size() > 2)
            deny("--mail-user=", addresses,
                 " is not allowed: the controller hands it to a mail program; give a plain address");
        if (parts.size() == 2 && is_blocked(policy, policy::plain_name(parts[1])))
            deny("--mail-user=", address,
                 " is not allowed: the network's rules keep the sandbox from that domain; ",
                 "give a user name alone, or add the domain to network_blocklist_except");
    }
}

} // namespace chaperon
