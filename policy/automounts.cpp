// bwrap and firejail keep the host's later mounts coming. What the automounter mounts in a granted directory
// would then be writable, and an entry that expires takes the mount that hides it along.
#include "policy/filesystem.hpp"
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
    const Mount grant = *table.mount_of(map);
    table.put({Kind::sealed, map, "", reason});
    for (const auto& mount : mounts)
        if (mount.type != "autofs" && (mount.path == map || sys::parent(mount.path) == map) &&
            table.mount_of(mount.path)->reason == reason)
            table.put_apart({grant.kind, mount.path, mount.path, grant.reason});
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
    const Backend backend = planning.plan.backend;
    if (backend != Backend::bwrap && backend != Backend::firejail) return;
    const auto mounts = sys::mount_points(planning.host.read("/proc/self/mountinfo", SIZE_MAX).value_or(""));
    for (const auto& mount : mounts) {
        if (mount.type != "autofs" || !planning.table.shows_host(mount.path)) continue;
        if (backend == Backend::firejail)
            check_for_firejail(planning, mount.path);
        else
            detach(planning, mount.path, mounts);
    }
}

} // namespace policy
