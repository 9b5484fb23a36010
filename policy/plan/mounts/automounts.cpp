// The autofs mounts that a sandbox sees. The native backend has a relay for them; see automount_relay.hpp.
//
// bwrap and firejail keep the host's later mounts coming. What the automounter mounts in a granted directory
// would then be writable, and an entry that expires takes the mount that hides it along.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;
constexpr const char* reason = "the built-in rule for automounts under bwrap";

// The sandbox gets the map's entries that are mounted now, each by itself, in a directory that is not the
// host's.
void detach(Planning& planning, const std::string& map, const std::vector<sys::MountPoint>& mounts) {
    MountTable& table = planning.table;
    if (!table.shows_host(map)) return; // it lies in another, which has been dealt with
    const Mount grant = *table.mount_of(map);
    table.put({Kind::sealed, map, "", reason});
    for (const auto& mount : mounts)
        if (mount.type != "autofs" && (mount.path == map || sys::parent(mount.path) == map) &&
            table.mount_of(mount.path)->path == map && table.is(map, Kind::sealed))
            table.put_apart({grant.kind, mount.path, mount.path, grant.reason});
    if (table.is(map, Kind::sealed))
        planning.plan.warnings.push_back(
            sys::cat("with bwrap, ", map,
                     " has only the entries that are mounted now; name any other in readonly_mounts"));
}

void check_for_firejail(const Planning& planning, const std::string& map) {
    const bool hides = std::ranges::any_of(planning.plan.restrictions,
                                           [&](const auto& rule) { return sys::within(rule.path, map); });
    if (hides || planning.plan.landlock_version < landlock_has::renames)
        sys::fail("firejail cannot keep the rules for what is automounted in ", map,
                  "; grant its entries one by one, or use another backend");
}

} // namespace

void guard_automounts(Planning& planning) {
    const BackendKind backend = planning.plan.backend;
    if (backend == BackendKind::landlock) return;
    const auto read_mounts = [&] {
        return sys::mount_points(planning.host.read("/proc/self/mountinfo", SIZE_MAX).value_or(""));
    };
    sys::Strings maps;
    for (const auto& mount : read_mounts())
        if (mount.type == "autofs" && planning.table.shows_host(mount.path)) maps.push_back(mount.path);
    if (backend == BackendKind::native) {
        planning.plan.automounts = maps;
        return;
    }
    // Looking at a direct map has it mounted.
    for (const auto& map : maps) (void)planning.host.inspect(map);
    for (const auto& map : maps)
        backend == BackendKind::firejail ? check_for_firejail(planning, map)
                                         : detach(planning, map, read_mounts());
}

} // namespace policy
