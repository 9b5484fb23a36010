// The checks on a container's binds. A container sees a bind without the sandbox's mounts in it, and the
// engine looks its path up only when the container starts.
#include "gateway/docker/docker_rules.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace gateway::docker {
namespace {

using Kind = policy::Mount::Kind;

// Throws unless the sandbox cannot rename anything on the way to SOURCE. Otherwise it could put a link there
// after this check.
void require_fixed(const std::string& source, const policy::Layout& layout) {
    for (std::string path = source; path != "/"; path = sys::parent(path)) {
        const policy::Mount* above = layout.mount_of(sys::parent(path));
        if (above != nullptr && above->kind == Kind::writable && layout.mount_of(path)->path != path &&
            !sys::contains(layout.pins, path))
            sys::fail(
                source,
                " cannot be bound, since the sandbox could replace it; bind the whole project, or list it in "
                "extra_writable_paths");
    }
}

void require_uniform(const std::string& source, bool writable, const Limits& limits) {
    const auto refuse = [&](const std::string& path, const char* state, const char* remedy) {
        if (path != source && sys::within(path, source))
            sys::fail(source, " cannot be bound, since ", path, " in it is ", state, remedy);
    };
    constexpr const char* read_only = "; add :ro, or bind a directory of extra_writable_paths";
    for (const auto& mount : limits.layout.mounts) {
        if (!mount.is_host_path() && mount.kind != Kind::held) refuse(mount.path, "hidden", "");
        if (writable)
            refuse(mount.path, mount.kind == Kind::writable ? "fixed in place" : "read-only", read_only);
    }
    for (const auto& rule : limits.restrictions)
        if (rule.hidden) refuse(rule.path, "hidden", "");
    for (const auto& path : writable ? limits.layout.pins : limits.host_mounts)
        refuse(path, writable ? "fixed in place" : "a mount, which would stay writable",
               writable ? read_only : "");
}

} // namespace

std::string judge_bind(const std::string& source, bool writable, const Limits& limits) {
    const host::Route route = limits.host.resolve(source);
    const policy::Mount* mount = limits.layout.mount_of(route.path);
    if (mount == nullptr || !mount->is_host_path() || (!route.is_directory() && !route.is_file()))
        sys::fail(source,
                  " cannot be bound: it is no file or directory of the host's that the sandbox can reach");
    if (writable && mount->kind != Kind::writable) sys::fail(source, " is read-only in the sandbox; add :ro");
    if (limits.root_runs_crun && mount->kind != Kind::writable && route.is_directory())
        sys::fail(source, " cannot be bound: this engine could be led to make files in it as root; the admin "
                          "can give it runc");
    require_fixed(route.path, limits.layout);
    require_uniform(route.path, writable, limits);
    return route.path;
}

} // namespace gateway::docker
