#include "policy/plan/mounts/mount_table.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {

using Kind = Mount::Kind;

void MountTable::put(Mount mount) {
    const std::string path = mount.path;
    if (mount.kind == Kind::writable && mounts_.contains(path) && mounts_[path].kind == Kind::read_only)
        promoted_[path] = mounts_[path];
    mounts_[path] = std::move(mount);
}

void MountTable::put(const host::Route& route, Kind kind, const Reason& reason, bool optional) {
    Mount mount{kind, route.path, "", reason, optional};
    if (mount.shows_host() || kind == Kind::device) mount.source = route.path;
    put(std::move(mount));
    keep_links(route);
}

void MountTable::put_apart(Mount mount) {
    apart_.insert(mount.path);
    put(std::move(mount));
}

std::vector<Mount*> MountTable::copies_of(const std::string& source) {
    std::vector<Mount*> copies;
    for (auto& [path, mount] : mounts_)
        if ((mount.kind == Kind::copy || mount.kind == Kind::copy_over || mount.kind == Kind::lasting_copy) &&
            mount.source == source)
            copies.push_back(&mount);
    return copies;
}

void MountTable::keep_links(const host::Route& route) {
    for (const auto& link : route.links) links_[link.path] = link.target;
}

// With chmod 000 on a parent, a sandbox could keep the next launch from finding a path that it must restrict.
void MountTable::check_searchable(const host::Route& route) const {
    if (route.type == host::FileType::forbidden && host_.inspect(route.last_found).owner == host_.account.uid)
        sys::fail("cannot apply the policy to ", route.path, ": ", route.last_found,
                  " cannot be searched; run: chmod u+x ", sys::shell_quote(route.last_found));
}

void MountTable::pin(const host::Route& route) {
    check_searchable(route);
    if (!route.exists() && !route.last_found.empty()) {
        pin({route.last_found, {}, {}, {}, route.links});
        return;
    }
    for (const auto& link : route.links) pins_.insert(link.path);
    pins_.insert(route.steps.begin(), route.steps.end());
    for (std::string path = route.path; path != "/"; path = sys::parent(path)) pins_.insert(path);
}

const Mount* MountTable::mount_of(std::string path) const {
    for (; path.starts_with('/') && path != "/"; path = sys::parent(path))
        if (const auto found = mounts_.find(path); found != mounts_.end()) return &found->second;
    return nullptr;
}

bool MountTable::is(const std::string& path, Kind kind) const {
    const Mount* mount = mount_of(path);
    return mount != nullptr && mount->kind == kind;
}

bool MountTable::shows_host(const std::string& path) const {
    const Mount* mount = mount_of(path);
    return mount != nullptr && mount->shows_host();
}

bool MountTable::has_mounts_below(const std::string& path) const {
    const auto is_below = [&](const auto& map) {
        const auto next = map.lower_bound(path + "/");
        return next != map.end() && sys::within(next->first, path);
    };
    return is_below(mounts_) || is_below(links_);
}

bool MountTable::is_private(const std::string& path) const {
    const Mount* mount = mount_of(path);
    return mount != nullptr && mount->is_private();
}

bool MountTable::is_hidden(const std::string& path) const {
    return std::ranges::any_of(plan_.restrictions, [&](const Restriction& rule) {
        return rule.hidden && sys::within(path, rule.path);
    });
}

void MountTable::hide(const host::Route& route, const Reason& reason, bool admin, IfMissing if_missing) {
    restrict(route, {route.path, true, reason, admin}, if_missing);
}

void MountTable::deny_writes(const host::Route& route, const Reason& reason, bool admin,
                             IfMissing if_missing) {
    restrict(route, {route.path, false, reason, admin}, if_missing);
}

void MountTable::decline(const std::string& path, const Reason& grant, std::string_view why) {
    plan_.warnings.push_back(sys::cat(grant.for_entry(path), " is not granted: ", why));
}

void MountTable::revoke_grants(const Restriction& rule) {
    for (auto entry = mounts_.lower_bound(rule.path);
         entry != mounts_.end() && entry->first.starts_with(rule.path);) {
        const Mount& mount = entry->second;
        const bool granted =
            rule.hidden ? mount.shows_host() || mount.kind == Kind::device : mount.kind == Kind::writable;
        if (!granted || !sys::within(mount.path, rule.path)) {
            ++entry;
            continue;
        }
        if (!mount.optional && mount.reason.source != Reason::Source::default_value)
            decline(mount.path, mount.reason, "it falls under " + rule.reason.text);
        std::erase_if(plan_.creations,
                      [&](const Creation& it) { return it.path == mount.path && !it.required; });
        if (rule.hidden || !promoted_.contains(mount.path))
            entry = mounts_.erase(entry);
        else
            entry->second = promoted_[mount.path];
    }
}

bool MountTable::will_create(const host::Route& route, const Restriction& rule, IfMissing if_missing) {
    if (if_missing == IfMissing::nothing) return false;
    // The sandbox can make whatever lies in a directory that the user may write or could chmod.
    const bool sandbox_could =
        is(route.path, Kind::writable) &&
        (host_.can_write(route.last_found) || host_.inspect(route.last_found).owner == host_.account.uid);
    // A blocked file that another program writes later must not show up either.
    const bool would_show = rule.hidden && shows_host(route.path);
    if (!sandbox_could && !would_show) return false;
    if (!sandbox_could && !host_.can_write(route.last_found)) {
        if (if_missing != IfMissing::directory)
            plan_.warnings.push_back(
                sys::cat(route.path, " in ", rule.reason,
                         " does not exist; if it appears, it is hidden only from the next launch"));
        return false;
    }
    plan_.creations.push_back(
        {route.path, if_missing != IfMissing::placeholder_file, true, if_missing != IfMissing::directory});
    return true;
}

void MountTable::restrict(const host::Route& route, const Restriction& rule, IfMissing if_missing) {
    if (sys::within(project_, rule.path))
        sys::fail(project_, " cannot be the project: it falls under ", rule.reason,
                  "; choose another directory");
    revoke_grants(rule);
    plan_.restrictions.push_back(rule);

    check_searchable(route);
    // Another user's directory that cannot be searched today may be opened up tomorrow, so it is restricted
    // whole.
    const bool shut = route.type == host::FileType::forbidden;
    const std::string& path = shut ? route.last_found : route.path;
    const bool created = route.is_missing() && will_create(route, rule, if_missing);
    if (route.is_missing() && !created) {
        if (if_missing != IfMissing::nothing) pin(route);
        return;
    }
    pin({path, {}, {}, created || !shut ? route.steps : sys::Strings{}, route.links});
    if (!rule.hidden) {
        if (is(path, Kind::writable)) put({Kind::read_only, path, path, rule.reason});
    } else if (shows_host(path) || is(path, Kind::proc)) {
        const bool directory =
            created ? if_missing != IfMissing::placeholder_file : shut || route.is_directory();
        put({directory ? Kind::sealed : Kind::text, path, "", rule.reason});
    }
}

void MountTable::finish() {
    for (const auto& [path, target] : links_)
        if (!shows_host(path) && !is_hidden(path) && !mounts_.contains(path))
            put({Kind::link, path, target, "a link on the host"});
    std::set<std::string_view> mount_points;
    for (const auto& [path, mount] : mounts_) {
        // A mount that shows what its parent shows is left out, since rename(2) fails across mounts.
        const Mount* above = mount_of(sys::parent(path));
        const bool redundant = mount.is_host_path() && above != nullptr && above->kind == mount.kind &&
                               above->source == above->path && !above->optional;
        if (redundant && !apart_.contains(path)) continue;
        plan_.layout.mounts.push_back(mount);
        plan_.layout.mounts.back().lies_on_mask =
            plan_.allows_mounts && above != nullptr &&
            sys::contains(std::array{Kind::writable, Kind::held}, above->kind) &&
            sys::contains(std::array{Kind::read_only, Kind::held, Kind::lasting, Kind::scratch}, mount.kind);
        mount_points.insert(path);
    }
    // A mount point needs no pin, since the kernel refuses to rename it.
    for (const auto& path : pins_)
        if (is(sys::parent(path), Kind::writable) && !mount_points.contains(path))
            plan_.layout.pins.push_back(path);
}

} // namespace policy
