#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

// The entry of devices_blacklist that matches the device or a directory above it, under any name; null if
// none.
const Value* veto_of(const Planning& planning, const host::Route& route) {
    for (const auto& value : planning.session.policy.list("devices_blacklist")) {
        const auto matches = [&](const std::string& step) { return sys::glob_matches(value.text, step); };
        if (std::ranges::any_of(route.steps, matches)) return &value;
        for (const auto& path : planning.host.expand_pattern(value.text))
            if (sys::within(route.path, planning.host.resolve(path).path)) return &value;
    }
    return nullptr;
}

void add_device(Planning& planning, const std::string& path, const Reason& reason, bool listed) {
    const host::Route route = planning.host.resolve(path);

    if (!route.exists()) return;
    const bool is_node = route.type == host::FileType::device || route.is_directory();
    if (!is_node || route.path == "/dev" || !sys::within(route.path, "/dev") ||
        sys::within(route.path, "/dev/shm")) {
        if (listed) planning.table.decline(path, reason, "it is not a device in /dev");
    } else if (const Value* veto = veto_of(planning, route)) {
        planning.table.decline(path, reason,
                               sys::cat(reason_of("devices_blacklist", *veto), " has ", veto->text));
    } else if (route.type == host::FileType::device || route.path == "/dev/pts") {
        // The sandbox has its own terminals, unless all of the host's are granted.
        if (route.path != "/dev/ptmx" && sys::parent(route.path) != "/dev/pts")
            planning.table.put(route, Mount::Kind::device, reason);
    } else if (listed || route.links.empty()) {
        // Node by node, so that the blacklist sees each.
        planning.table.keep_links(route);
        for (const auto& name : planning.host.list(route.path))
            add_device(planning, sys::under(route.path, name), reason, false);
    }
}

bool is_before_5_4(const std::string& release) {
    auto parts = sys::split(release.substr(0, release.find_first_not_of("0123456789.")), '.');
    parts.resize(2);
    return std::pair(sys::to_number(parts[0]).value_or(0), sys::to_number(parts[1]).value_or(0)) <
           std::pair(5UL, 4UL);
}

} // namespace

void add_optional_device(Planning& planning, const std::string& path, const Reason& reason) {
    if (veto_of(planning, planning.host.resolve(path)) == nullptr) add_device(planning, path, reason, false);
}

void add_devices(Planning& planning) {
    const Policy& policy = planning.session.policy;
    for (const auto& value : policy.list("devices"))
        for (const auto& path : planning.host.expand_pattern(value.text))
            add_device(planning, path, reason_of("devices", value), true);

    if (!policy.flag("bind_dev_pts")) return;
    const Reason reason = reason_of("bind_dev_pts", policy.value("bind_dev_pts"));
    if (is_before_5_4(planning.host.kernel_release))
        add_device(planning, "/dev/pts", reason, true);
    else
        planning.plan.warnings.push_back(
            reason.text + " does nothing on this kernel, where terminals work without it; remove it");
}

} // namespace policy
