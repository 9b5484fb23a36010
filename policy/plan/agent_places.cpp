#include "policy/plan/agent_places.hpp"

#include "policy/model/store.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {

sys::Strings homes_of(const Session& session, const host::Host& host) {
    sys::Strings homes{host.resolve(session.home).path};
    if (const host::Route home = host.resolve(host.account.home);
        home.exists() && home.path != homes[0] && home.path != "/")
        homes.push_back(home.path);
    return homes;
}

bool could_be_project(const host::Host& host, const sys::Strings& homes, const std::string& directory) {
    const auto holds_home = [&](const std::string& home) { return sys::within(home, directory); };
    // Ownership counts too, since an agent could remove its own right to write with chmod.
    return !host::is_system_directory(directory) && std::ranges::none_of(homes, holds_home) &&
           (host.inspect(directory).owner == host.account.uid || host.can_write(directory));
}

sys::Strings writable_directories(const Session& session, const host::Host& host) {
    sys::Strings paths = session.policy.texts("extra_writable_paths");
    paths.push_back(session.project);
    paths.push_back(stores_under(store_base(session), host.account));
    for (const auto& name : session.policy.texts("home_writable"))
        paths.push_back(sys::under(session.home, name));
    if (!session.policy.flag("private_tmp")) sys::append(paths, {"/tmp", "/var/tmp"});
    if (!session.policy.flag("private_ipc")) paths.emplace_back("/dev/shm");
    std::set<std::string> parents_first;
    // An agent can make a look-up fail, but nothing can be opened through such a path either.
    for (const auto& path : paths)
        sys::error_of([&] {
            if (const auto route = host.resolve(path); route.is_directory()) parents_first.insert(route.path);
        });
    sys::Strings directories;
    for (const auto& path : parents_first)
        if (!sys::within_any(path, directories) && !sys::within(session.home, path))
            directories.push_back(path);
    return directories;
}

bool AgentPlaces::holds(const std::string& path) const {
    const std::string directory = sys::parent(path);
    return sys::within_any(directory, writable_) || could_be_project(host_, homes_, directory);
}

const host::Route::Link* AgentPlaces::link_on(const host::Route& route) const {
    const auto found = std::ranges::find_if(route.links, [&](const auto& link) { return holds(link.path); });
    return found == route.links.end() ? nullptr : &*found;
}

void check_way_to_project(const Session& session, const host::Host& host, const std::string& way) {
    const host::Route route = host.resolve(way);
    if (!sys::within(route.path, session.project))
        sys::fail(way, " has just been changed to lead elsewhere; name the project by its real path");
    if (route.links.empty()) return;
    if (const host::Route::Link* link = AgentPlaces(session, host).link_on(route))
        sys::fail("the way to the project is the link ", link->path,
                  ", which a sandbox could have made; if you mean ", route.path,
                  ", go there by that path first: cd ", sys::shell_quote(route.path));
}

} // namespace policy
