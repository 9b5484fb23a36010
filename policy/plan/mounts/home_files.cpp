// Files of the home directory that a sandbox gets a copy of.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/path.hpp"

namespace policy {

using Kind = Mount::Kind;

namespace {

// The lasting directory of the agent whose profile seeds that file; empty if there is none. A file like
// ~/.claude.json is kept in there, since another agent's sandbox has the same home but must not have its
// keys.
std::string agent_directory_for(const Planning& planning, const std::string& name) {
    const Policy& policy = planning.session.policy;
    const auto file_of = [](const Value& value) { return value.origin.substr(0, value.origin.rfind(':')); };
    const Values& seeded = policy.list("home_seeded_files");
    const auto entry = std::ranges::find(seeded, name, &Value::text);
    for (const auto& directory : policy.list("agent_private_dirs"))
        if (entry != seeded.end() && file_of(directory) == file_of(*entry))
            return planning.host.resolve(sys::under(planning.session.home, directory.text)).path;
    return {};
}

} // namespace

HomeFile find_home_file(const Planning& planning, const std::string& name) {
    const std::string path = sys::under(planning.session.home, name);
    const host::Route source = planning.host.resolve(path);
    const auto is_planted = [&](const host::Route::Link& link) {
        return planning.table.is(link.path, Kind::writable) ||
               could_be_project(planning, sys::parent(link.path));
    };
    const std::string place = sys::under(planning.host.resolve(sys::parent(path)).path, sys::leaf(path));
    HomeFile file{source, place, place,
                  !planning.table.is_hidden(source.path) && std::ranges::none_of(source.links, is_planted)};
    const std::string directory = agent_directory_for(planning, name);
    file.is_agents = !directory.empty();
    if (file.is_agents && sys::parent(place) == planning.plan.store.home &&
        planning.table.is(directory, Kind::lasting))
        file.copy = sys::under(directory, sys::leaf(place));
    return file;
}

void add_seeded_files(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    for (const auto& value : session.policy.list("home_seeded_files")) {
        const auto [source, place, copy, readable, is_agents] = find_home_file(planning, value.text);
        const Reason reason = reason_of("home_seeded_files", value);
        if (copy != place && !table.shows_host(place)) {
            table.put({Kind::link, place,
                       sys::within(copy, homes[0]) ? copy.substr(homes[0].size() + 1) : copy, reason});
            plan.store.links_to_copies[place] = copy;
        }
        if (!source.is_file() || !readable) {
            if (table.is(copy, Kind::lasting)) plan.store.withdrawn.push_back(copy);
            continue;
        }
        const host::Route directory = host.resolve(sys::parent(sys::under(session.home, value.text)));
        if (table.is(place, Kind::writable) || table.is_hidden(place) || host::is_system_directory(place))
            continue;
        table.keep_links(directory);
        if (table.is(directory.path, Kind::lasting)) {
            table.put({Kind::lasting_copy, copy, source.path, reason, true});
        } else if (table.is(directory.path, Kind::scratch)) {
            table.put({Kind::copy, place, source.path, reason, true});
        } else if (!table.shows_host(directory.path)) {
            table.put({Kind::copy_over, place, source.path, reason, true});
        } else if (!table.is(source.path, Kind::writable) && may_cover(host, source)) {
            table.put({Kind::copy_over, source.path, source.path, reason, true});
            table.keep_links(source);
        }
    }
}

} // namespace policy
