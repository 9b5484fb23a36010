#include "spank/site.hpp"

#include "policy/network/network_rules.hpp"
#include "sys/account.hpp"
#include "sys/error.hpp"

#include <map>

namespace spank {
namespace {

bool is_range(const std::string& text) try {
    const policy::NetworkRule rule = policy::parse_network_rule(text).at(0);
    return rule.kind == policy::NetworkRule::Kind::range && rule.port == 0;
} catch (const sys::Error&) {
    return false;
}

} // namespace

Site::Site(std::span<char*> arguments) {
    const std::map<std::string_view, sys::Strings*> lists{{"partitions", &partitions},
                                                          {"accounts", &accounts},
                                                          {"users", &users},
                                                          {"groups", &groups},
                                                          {"fabric", &fabric}};
    for (const std::string_view argument : arguments) {
        const std::string_view name = argument.substr(0, argument.find('='));
        const std::string_view value = argument.substr(std::min(name.size() + 1, argument.size()));
        const sys::Strings items = sys::split(value, ',');
        if (name == "mode" && (value == "opt-in" || value == "always"))
            always = value == "always";
        else if (name == "lookup" && (value == "yes" || value == "no"))
            lookup = value == "yes";
        else if (name == "scratch" && value.starts_with('/'))
            scratch = value;
        else if (lists.contains(name) && !items.empty() && !sys::contains(items, "") &&
                 value.find_first_of("\"'") == std::string_view::npos &&
                 (name != "fabric" || std::ranges::all_of(items, is_range)))
            sys::append(*lists.at(name), items);
        else
            sys::fail("plugstack.conf: agent_sandbox.so does not take \"", argument, "\"; tell the admin");
    }
}

bool Site::forces(uid_t user, const std::vector<gid_t>& own_groups) const {
    return always ||
           std::ranges::any_of(users, [&](const auto& name) { return sys::user_id(name) == user; }) ||
           std::ranges::any_of(
               groups, [&](const auto& name) { return sys::contains(own_groups, sys::group_id(name)); });
}

} // namespace spank
