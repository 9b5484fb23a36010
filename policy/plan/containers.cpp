#include "policy/plan/containers.hpp"

#include "host/paths.hpp"
#include "policy/config/container_programs.hpp"

namespace policy {
namespace {

bool has_user_namespaces(const host::Host& host) {
    return std::ranges::none_of(
        std::array{"/proc/sys/user/max_user_namespaces", "/proc/sys/kernel/unprivileged_userns_clone"},
        [&](const char* path) { return host.read(path, SIZE_MAX) == "0\n"; });
}

// A site's module binds its file systems. One that the sandbox lacks would make every container fail.
std::string visible_binds(const std::string& binds, const Layout& layout, const host::Host& host) {
    sys::Strings entries = sys::split(binds, ',');
    std::erase_if(entries, [&](const std::string& entry) {
        if (!entry.starts_with('/')) return false; // an option of the entry before
        const std::string path = host.try_resolve(sys::before(entry, ':')).path;
        const Mount* mount = layout.mount_of(path);
        const auto lies_in_it = [&](const Mount& other) { return sys::within(other.path, path); };
        return (mount == nullptr || !mount->shows_host()) && std::ranges::none_of(layout.mounts, lies_in_it);
    });
    return sys::join(entries, ",");
}

} // namespace

sys::Strings container_programs_of(const Session& session, const host::Host& host, const PlanInputs& inputs) {
    return sys::concat(session.container_programs,
                       inputs.is_step ? find_container_programs(host, host::default_path) : sys::Strings{});
}

std::string obstacle_to_containers(const Session& session, const host::Host& host, const PlanInputs& inputs) {
    const Value& wanted = session.policy.value("containers");
    if (wanted.text == "off") return sys::cat(reason_of("containers", wanted), " is \"off\"");
    if (wanted.text == "auto" && container_programs_of(session, host, inputs).empty())
        return "it was not on PATH at the launch; load its module first, or set containers = \"on\"";
    if (!has_user_namespaces(host))
        return sys::cat("it needs unprivileged user namespaces, which are off on ", host.name,
                        "; a setuid installation cannot do without them here");
    if (inputs.backend != BackendKind::native)
        return sys::cat("it needs the native backend and its user namespaces, and this sandbox has ",
                        name_of(inputs.backend));
    return {};
}

void direct_containers(Plan& plan, const host::Host& host) {
    sys::Environment& set = plan.variables.set;
    for (const std::string prefix : {"APPTAINER_", "SINGULARITY_"}) {
        set[prefix + "USERNS"] = "1"; // no setuid program takes effect inside
        if (plan.layout.mount_of("/dev/fuse") == nullptr) set[prefix + "UNSQUASH"] = "1";
        for (const auto& name : {prefix + "BIND", prefix + "BINDPATH"})
            if (host.environment.contains(name))
                set.emplace(name, visible_binds(host.environment.at(name), plan.layout, host));
        // Without these, the cache is in the private home and the rest in /tmp.
        for (const auto& name : {prefix + "CACHEDIR", prefix + "TMPDIR", prefix + "CONFIGDIR",
                                 sys::cat("NXF_", prefix, "CACHEDIR")}) {
            if (!host.environment.contains(name)) continue;
            const Mount* mount =
                plan.layout.mount_of(host.try_resolve(sys::under("/", host.environment.at(name))).path);
            if (mount == nullptr || (!mount->keeps_writes() && mount->kind != Mount::Kind::scratch))
                plan.variables.removed.push_back(name);
        }
    }
}

} // namespace policy
