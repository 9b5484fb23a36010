// The checks on a container's binds. The engine would bind a path without the sandbox's mounts in it, and
// look it up only when the container starts. So every bind is staged; see
// policy/wire/holder.hpp.
#include "gateway/docker/docker_rules.hpp"
#include "host/sockets.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace gateway::docker {
namespace {

using Kind = policy::Mount::Kind;

// The sandbox cannot connect to a socket in a read-only grant, and a container could.
void refuse_sockets(const std::string& source, const Limits& limits) {
    for (const auto& socket : host::bound_sockets(limits.host)) {
        const std::string directory = limits.host.resolve(sys::parent(socket)).path;
        const policy::Mount* mount = limits.layout.mount_of(directory);
        if (sys::within(directory, source) && mount != nullptr && mount->kind == Kind::read_only)
            sys::fail(source, " cannot be bound, since ", socket,
                      " in it is a socket that the sandbox cannot use");
    }
}

// Docker makes a directory of a source that is missing.
bool may_make(const host::Route& route, const policy::Mount& mount, const Limits& limits) {
    return !route.exists() && mount.kind == Kind::writable &&
           std::ranges::none_of(limits.restrictions,
                                [&](const auto& it) { return sys::within(route.path, it.path); });
}

// A container may be able to rename a mount point, by way of a namespace of its own. For a protected path the
// guard then steps in, but nothing would for these.
void refuse_restricted(const std::string& source, bool writable, const Limits& limits) {
    const auto refuse = [&](const std::string& path, const char* state) {
        if (path != source && sys::within(path, source))
            sys::fail(source, " cannot be bound, since ", path, " in it is ", state);
    };
    for (const auto& mount : limits.layout.mounts)
        if (!mount.is_host_path() && mount.kind != Kind::held) refuse(mount.path, "hidden");
    for (const auto& rule : limits.restrictions)
        if (rule.hidden || (writable && rule.admin))
            refuse(rule.path,
                   rule.hidden ? "hidden" : "never writable; add :ro, or bind a directory beside that");
    for (const auto& pin : limits.layout.pins)
        if (writable && sys::within(pin, source) && limits.host.inspect(pin).type == host::FileType::link)
            refuse(pin, "a link that must stay; add :ro");
}

// The sandbox's own mounts below the source, and its pins as mounts.
std::vector<policy::StagedBind::Part> parts_in(const std::string& source, bool writable,
                                               const Limits& limits) {
    std::map<std::string, policy::StagedBind::Part> parts;
    const auto add = [&](const std::string& path, const std::string& from, bool is_writable) {
        if (path != source && sys::within(path, source) && limits.host.resolve(path).exists())
            parts[path] = {path.substr(source.size()), from, writable && is_writable};
    };
    for (const auto& pin : limits.layout.pins)
        if (writable) add(pin, pin, true);
    for (const auto& mount : limits.layout.mounts) {
        if (!sys::within(mount.path, source)) continue;
        const bool has_copy = mount.kind == Kind::held && limits.host.resolve(mount.source).exists();
        add(mount.path, has_copy ? mount.source : mount.path, has_copy || mount.kind == Kind::writable);
    }
    std::vector<policy::StagedBind::Part> ordered;
    ordered.reserve(parts.size());
    for (auto& part : parts) ordered.push_back(std::move(part.second));
    return ordered;
}

} // namespace

policy::StagedBind judge_bind(const std::string& source, bool writable, const Limits& limits) {
    const host::Route route = limits.host.resolve(source);
    const policy::Mount* mount = limits.layout.mount_of(route.path);
    if (mount == nullptr || !mount->is_host_path() ||
        (!route.is_directory() && !route.is_file() && !may_make(route, *mount, limits)))
        sys::fail(source,
                  " cannot be bound: it is no file or directory of the host's that the sandbox can reach");
    if (writable && mount->kind != Kind::writable) sys::fail(source, " is read-only in the sandbox; add :ro");
    if (limits.root_runs_crun && mount->kind != Kind::writable && route.is_directory())
        sys::fail(source, " cannot be bound: this engine could be led to make files in it as root; the admin "
                          "can give it runc");
    refuse_restricted(route.path, writable, limits);
    if (std::ranges::any_of(limits.layout.mounts, [&](const policy::Mount& it) {
            return it.kind == Kind::read_only && (&it == mount || sys::within(it.path, route.path));
        }))
        refuse_sockets(route.path, limits);
    return {route.path, writable, parts_in(route.path, writable, limits)};
}

} // namespace gateway::docker
