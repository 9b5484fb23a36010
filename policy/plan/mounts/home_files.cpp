// Files of the home directory that a sandbox gets a copy of.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/path.hpp"

namespace policy {

using Kind = Mount::Kind;

HomeFile find_home_file(const Planning& planning, const std::string& name) {
    const std::string path = sys::under(planning.session.home, name);
    const host::Route source = planning.host.resolve(path);
    const auto is_planted = [&](const host::Route::Link& link) {
        return planning.table.is(link.path, Kind::writable) ||
               could_be_project(planning, sys::parent(link.path));
    };
    return {source, sys::under(planning.host.resolve(sys::parent(path)).path, sys::leaf(path)),
            !planning.table.is_hidden(source.path) && std::ranges::none_of(source.links, is_planted)};
}

void add_seeded_files(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    for (const auto& value : session.policy.list("home_seeded_files")) {
        const auto [source, place, readable] = find_home_file(planning, value.text);
        if (!source.is_file() || !readable) continue;

        const Reason reason = reason_of("home_seeded_files", value);
        const host::Route directory = host.resolve(sys::parent(sys::under(session.home, value.text)));
        if (table.is(place, Kind::writable) || table.is_hidden(place) || host::is_system_directory(place))
            continue;
        table.keep_links(directory);
        if (table.is(directory.path, Kind::scratch)) {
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
