#include "policy/plan/graft.hpp"

#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;

const Mount* mount_at(const Layout& layout, const std::string& path) {
    const Mount* mount = layout.mount_of(path);
    return mount != nullptr && mount->path == path ? mount : nullptr;
}

// Whether it can be made from the host alone, and holds nothing that the sandbox has written.
bool is_built_anew(const Mount& mount) {
    return sys::contains(std::array{Kind::read_only, Kind::sealed, Kind::text, Kind::link}, mount.kind);
}

// A plan leaves out a writable mount in a writable one. It is kept all the same, since the guard relies on
// the mounts in the project.
bool is_kept(const Mount& present, const Plan& plan) {
    if (is_built_anew(present) || present.kind == Kind::copy || present.kind == Kind::lasting_copy)
        return false;
    const Mount* planned = mount_at(plan.layout, present.path);
    return planned != nullptr ? planned->kind == present.kind : present.kind == Kind::writable;
}

bool lies_in_sealed_directories(const Layout& layout, const std::string& path) {
    return std::ranges::all_of(layout.mounts, [&](const Mount& it) {
        return it.kind == Kind::sealed || !sys::within(path, it.path);
    });
}

void add_tree(Graft& graft, const Layout& present, const Plan& plan, const std::string& path) {
    Mount top = *plan.layout.mount_of(path);
    if (!top.is_host_path()) sys::fail("the sandbox gets its own version of it");
    top.path = top.source = path;
    top.optional = false;
    std::map<std::string, Mount> tree{{path, top}};
    for (const auto& mount : present.mounts)
        if (mount.path != path && sys::within(mount.path, path) && !sys::within_any(mount.path, graft.kept) &&
            is_kept(mount, plan)) {
            graft.kept.push_back(mount.path);
            tree.emplace(mount.path, mount);
        }
    for (const auto& mount : plan.layout.mounts) {
        if (!sys::within(mount.path, path) || sys::within_any(mount.path, graft.kept)) continue;
        if (!is_built_anew(mount) && mount.kind != Kind::writable && mount.kind != Kind::copy_over)
            sys::fail("the sandbox gets its own version of ", mount.path);
        tree.emplace(mount.path, mount);
    }
    for (const auto& entry : tree) graft.tree.mounts.push_back(entry.second);
    for (const auto& pin : plan.layout.pins)
        if (pin != path && sys::within(pin, path) && !sys::within_any(pin, graft.kept))
            graft.tree.pins.push_back(pin);
}

void check_can_graft(const Graft& graft, const Plan& plan, const std::string& path) {
    if (plan.backend != BackendKind::native)
        sys::fail("the ", name_of(plan.backend), " backend cannot add a mount");
    for (const auto& map : plan.automounts)
        if (sys::within(map, path))
            sys::fail(map, " belongs to the automounter; its entries can be granted one by one");
    if (sys::contains(plan.sockets, path)) sys::fail("it is a socket");
    // The kernel keeps a mount point from being renamed or removed only in the namespaces that have the
    // mount. One that the sandbox has made earlier lacks ours, and can be passed a descriptor of the
    // directory.
    const auto is_writable = [](const Mount& it) { return it.kind == Kind::writable; };
    const auto lies_in_writable = [&](const Mount& it) {
        const Mount* above = graft.tree.mount_of(sys::parent(it.path));
        return above != nullptr && is_writable(*above);
    };
    if (plan.allows_mounts &&
        (!graft.tree.pins.empty() || std::ranges::any_of(graft.tree.mounts, lies_in_writable)))
        sys::fail("it holds restricted paths, which a sandbox that can start containers could get around; a "
                  "directory beside those can be granted");
}

} // namespace

Graft plan_graft(Layout& present, const Plan& plan, const std::string& path) {
    Graft graft;
    add_tree(graft, present, plan, path);
    check_can_graft(graft, plan, path);
    for (const auto& mount : plan.layout.mounts)
        if (mount.kind == Kind::link && !sys::within(mount.path, path) &&
            mount_at(present, mount.path) == nullptr)
            graft.links.push_back(mount);
    for (const auto& mount : graft.links)
        if (lies_in_sealed_directories(present, mount.path)) graft.sealed.push_back(mount.path);
    if (lies_in_sealed_directories(present, path)) graft.sealed.push_back(path);

    std::erase_if(present.mounts, [&](const Mount& it) {
        return sys::within(it.path, path) && !sys::within_any(it.path, graft.kept);
    });
    for (const auto& mount : graft.tree.mounts)
        if (!sys::contains(graft.kept, mount.path)) present.mounts.push_back(mount);
    sys::append(present.mounts, graft.links);
    std::ranges::sort(present.mounts, {}, &Mount::path);
    return graft;
}

} // namespace policy
