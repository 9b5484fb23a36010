#include "policy/plan/program_check.hpp"

#include "policy/config/slurm_clients.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <set>

namespace policy {
namespace {

bool is_there(const Plan& plan, const host::Route& route) {
    const auto is_link_there = [&](const host::Route::Link& link) {
        const Mount* mount = plan.layout.mount_of(link.path);
        return mount != nullptr && (mount->shows_host() || mount->path == link.path);
    };
    const Mount* mount = plan.layout.mount_of(route.path);
    return mount != nullptr && (mount->shows_host() || mount->filtered) &&
           std::ranges::all_of(route.links, is_link_there);
}

// In a directory that the sandbox has, only a link can lead elsewhere. The system's links are not looked at.
sys::Strings names_to_check(const Plan& plan, const host::Host& host, const std::string& directory) {
    const host::Route route = host.try_resolve(directory);
    const bool is_shown = is_there(plan, route);
    if (!route.is_directory() || (is_shown && route.owner != host.account.uid) ||
        (is_shown && host::is_system_directory(route.path)))
        return {};
    sys::Strings names;
    for (const auto& [name, type] : host.list_types(route.path))
        if (!is_shown || type == host::FileType::link) names.push_back(name);
    return names;
}

} // namespace

std::string differing_programs(const Plan& plan, const host::Host& host) {
    constexpr size_t most_named = 3;
    sys::Strings earlier;
    std::map<std::string, std::string> lost; // where each leads
    for (const auto& directory : sys::split(sys::lookup(host.environment, "PATH"), ':')) {
        if (!directory.starts_with('/') || sys::contains(earlier, directory)) continue;
        const auto comes_earlier = [&](const std::string& name) {
            return std::ranges::any_of(
                earlier, [&](const auto& it) { return host.try_resolve(sys::under(it, name)).is_program(); });
        };
        sys::error_of([&] {
            for (const auto& name : names_to_check(plan, host, directory))
                if (const host::Route route = host.try_resolve(sys::under(directory, name));
                    route.is_program() && !is_there(plan, route) && !sys::contains(slurm_commands, name) &&
                    name != "agent-sandbox" && !comes_earlier(name))
                    lost.emplace(name, route.path);
        });
        earlier.push_back(directory);
    }
    if (lost.empty()) return {};
    sys::Strings names;
    for (const auto& [name, path] : lost)
        names.insert(sys::is_one_of(name, "python R Rscript julia node") ? names.begin() : names.end(), name);
    const std::string more =
        names.size() > most_named ? sys::cat(" and ", names.size() - most_named, " more") : "";
    names.resize(std::min(names.size(), most_named));
    return sys::cat("of the programs on PATH, the sandbox lacks ", sys::join(names, ", "), more,
                    ", and may run another of the same name; see: agent-sandbox explain ",
                    sys::shell_quote(lost[names[0]]));
}

} // namespace policy
