// Landlock can only allow, and a rule covers all below its path. So a grant with a restricted path in it is
// split into one rule for each other entry of the directories on the way there.
#include "policy/plan/fallback/relocation.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <set>

namespace policy {
namespace {

using Kind = Mount::Kind;
using Access = PathRule::Access;

bool is_less(Access one, Access other) {
    constexpr std::array rising = {Access::none, Access::list, Access::read, Access::write};
    return std::ranges::find(rising, one) < std::ranges::find(rising, other);
}

Access access_of(const Mount& mount) {
    if (mount.kind == Kind::writable || mount.kind == Kind::device) return Access::write;
    return mount.kind == Kind::read_only ? Access::read : Access::none;
}

// What is to hold at each path and below it, until a deeper one says otherwise.
std::map<std::string, Access> wanted_access(const Plan& plan) {
    std::map<std::string, Access> wanted;
    std::set<std::string> restrictions;
    for (const auto& rule : plan.restrictions) restrictions.insert(rule.path);
    for (const auto& mount : plan.layout.mounts) {
        const bool restricted = restrictions.contains(mount.path);
        const Mount* above = mount.filtered ? plan.layout.mount_of(sys::parent(mount.path)) : nullptr;
        if ((mount.kind == Kind::text && restricted) || (above != nullptr && above->shows_host()))
            wanted[mount.path] = Access::list; // only its name shows
        if (mount.is_private() || mount.kind == Kind::sealed) wanted[mount.path] = Access::none;
        if (access_of(mount) != Access::none && mount.source == mount.path)
            wanted[mount.path] = access_of(mount);
    }
    wanted["/proc"] = Access::read;
    wanted["/dev/shm"] = wanted["/dev/ptmx"] = Access::write;
    return wanted;
}

class Splitter {
public:
    Splitter(Plan& plan, const host::Host& host) : plan_(plan), host_(host), wanted_(wanted_access(plan)) {
        for (const auto& [path, access] : wanted_)
            if (access == Access::read || access == Access::write) add(path, access);
    }

    std::vector<PathRule> rules;

private:
    void add(const std::string& path, Access access) {
        Access least = access;
        std::string cause;
        for (auto below = wanted_.upper_bound(path + "/");
             below != wanted_.end() && sys::within(below->first, path); ++below)
            if (is_less(below->second, least)) std::tie(cause, least) = *below;
        if (least != Access::none) rules.push_back({path, least});
        if (least == access) return;
        if (access == Access::write)
            plan_.warnings.push_back(sys::cat(
                "with Landlock, nothing can be made, removed", least == Access::none ? ", listed" : "",
                " or renamed directly in ", path, ", since ", cause, " is restricted"));
        for (const auto& name : host_.list(path))
            if (const std::string entry = sys::under(path, name); !wanted_.contains(entry))
                add(entry, access);
    }

    Plan& plan_;
    const host::Host& host_;
    std::map<std::string, Access> wanted_;
};

// Rules for bwrap and firejail. They keep a mount or file that appears on the host later from being more open
// than planned.
std::vector<PathRule> coarse_rules(const Plan& plan) {
    const bool sees_host = plan.backend == BackendKind::firejail;
    std::vector<PathRule> rules{
        {"/", sees_host ? Access::list : Access::read}, {"/dev", Access::write}, {"/proc", Access::write}};
    for (const auto& mount : plan.layout.mounts) {
        const bool is_own = mount.is_private() || mount.kind == Kind::copy_over;
        if (mount.kind == Kind::writable || (is_own && (!sees_host || mount.path == "/tmp")))
            rules.push_back({mount.path, Access::write});
        if (mount.kind == Kind::read_only && sees_host) rules.push_back({mount.path, Access::read});
    }
    return rules;
}

} // namespace

std::vector<PathRule> plan_path_rules(Plan& plan, const host::Host& host) {
    std::vector<PathRule> rules =
        plan.backend == BackendKind::landlock ? Splitter(plan, host).rules : coarse_rules(plan);
    for (const auto& file : plan.relocated.mounts) {
        const Mount* mount = plan.layout.mount_of(file.path);
        if ((file.kind == Kind::scratch || file.kind == Kind::copy_over) && !is_in_view(plan, file.path))
            rules.push_back({plan.root + file.path, Access::write});
        if (mount != nullptr && mount->kind == Kind::read_only && mount->source != mount->path)
            rules.push_back({mount->source, Access::read}); // one of our programs
    }
    if (relocates(plan.backend)) rules.push_back({plan.root, Access::read});
    return rules;
}

} // namespace policy
