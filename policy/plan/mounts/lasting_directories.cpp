// The directories that last for a project: its private home, its caches and its agents' directories.
#include "policy/model/store.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "policy/plan/variables.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;

class Stores {
public:
    explicit Stores(Planning& planning)
        : planning_(planning), host_(planning.host), session_(planning.session), table_(planning.table) {
        hide(default_store_base(session_));
        const host::Route stores = hide(store_base(session_));
        if (may_be_redirected(planning, stores))
            sys::fail("the way to the private homes in ", store_base(session_),
                      " has a link that a sandbox could have made; set homes_dir to the real path");
        if (host_.can_write(stores.last_found)) planning.plan.store.directory = use("/", stores);
        // These are hidden even from a sandbox that has no private home.
        for (const auto& path :
             {session_.home + "/.cache", session_.home + "/.conda", session_.toolchains.cache}) {
            if (path.empty()) continue;
            const host::Route route = host_.resolve(path);
            const bool is_moved =
                host_.inspect(sys::under(host_.resolve(sys::parent(path)).path, sys::leaf(path))).type ==
                    host::FileType::link ||
                !sys::within(route.path, planning.homes[0]);
            if (is_moved && route.is_directory() && !host::is_system_directory(route.path) &&
                host_.can_write(route.path) && !may_be_redirected(planning, route) &&
                !sys::within(planning.homes[0], route.path))
                caches_.emplace_back(route, hide(route.path));
        }
    }

    void add_home() {
        const std::string& home = planning_.homes[0];
        const Reason reason = table_.mount_of(home)->reason;
        if (planning_.plan.store.directory.empty()) {
            table_.put({Kind::sealed, home, "", reason});
            planning_.plan.store.directories.clear();
            planning_.plan.warnings.push_back(
                sys::cat("the home directory is read-only here, since ", store_base(session_),
                         " cannot be written on this host; homes_dir names another place for private homes"));
            return;
        }
        planning_.plan.store.home = home;
        table_.put({Kind::lasting, home, home_in(planning_.plan.store.directory), reason});
        for (const auto& [cache, stores] : caches_) {
            // What the user has granted by name, or as writable, stays the user's own. So does what is
            // restricted.
            const Mount* mount = table_.mount_of(cache.path);
            const auto restricts = [&](const Restriction& it) { return sys::within(cache.path, it.path); };
            if (std::ranges::any_of(planning_.plan.restrictions, restricts) ||
                (mount != nullptr && (mount->path == cache.path || mount->kind == Kind::writable)))
                continue;
            use(cache.path, stores);
            table_.keep_links(cache);
            put(cache.path, reason);
            table_.erase(stores.path);
        }
        for (const auto& name : session_.policy.texts("agent_private_dirs")) {
            const std::string path = host_.resolve(sys::under(session_.home, name)).path;
            const Mount* mount = table_.mount_of(path);
            if (mount != nullptr && mount->path == path && mount->kind == Kind::scratch &&
                !table_.is_hidden(path))
                put(path, mount->reason, mount->optional);
        }
    }

    // Outside, uv runs what is in its cache, so a project has one of its own whatever its home is.
    void add_uv_cache() {
        const host::Route route = host_.resolve(sys::under(session_.home, uv_cache));
        if (table_.is(route.path, Kind::lasting)) {
            planning_.plan.store.directories.push_back(route.path);
        } else if (!table_.shows_host(route.path) && !may_be_redirected(planning_, route) &&
                   can_last(route.path)) {
            table_.keep_links(route);
            put(route.path, "the cache of uv");
        }
    }

    void add_conversations(const Conversations& rule) {
        const host::Route route = host_.resolve(sys::under(session_.home, rule.directory));
        if (!table_.is_private(route.path) || !can_last(route.path) || may_be_redirected(planning_, route))
            return;
        if (!table_.is(route.path, Kind::lasting)) put(route.path, "the agent's conversations", true);
        const Mount* mount = table_.mount_of(route.path);
        const std::string named = sys::under(route.path, rule.pattern);
        const auto covers = [&](const Restriction& it) {
            return sys::within(named, it.path) || (it.hidden && sys::within(it.path, route.path));
        };
        const auto hides = [&](const Restriction& it) { return it.hidden && covers(it); };
        const auto& restrictions = planning_.plan.restrictions;
        planning_.plan.store.conversations.push_back(
            {rule, route.path, mount->source, route.path.substr(mount->path.size()),
             !table_.shows_host(named) && std::ranges::none_of(restrictions, hides),
             std::ranges::none_of(restrictions, covers)});
    }

private:
    host::Route hide(const std::string& base) {
        host::Route route = host_.resolve(stores_under(base, host_.account));
        if (!table_.is_hidden(route.path))
            table_.hide(route, "the built-in rule for the private homes of projects", true,
                        MountTable::IfMissing::directory);
        return route;
    }

    // What lasts at and below PATH is to be kept among those STORES. Returns the project's.
    std::string use(const std::string& path, const host::Route& stores) {
        planning_.plan.store.parents.push_back(stores.path);
        return stores_[path] = store_in(stores.path, session_.project);
    }

    [[nodiscard]] bool can_last(const std::string& path) const {
        return !stores_.empty() && !table_.is_hidden(path);
    }

    void put(const std::string& path, const Reason& reason, bool optional = false) {
        std::string store;
        for (const auto& [above, directory] : stores_)
            if (sys::within(path, above)) store = directory;
        table_.put(
            {Kind::lasting, path, directory_in(store, planning_.plan.store.key_of(path)), reason, optional});
    }

    Planning& planning_;
    const host::Host& host_;
    const Session& session_;
    MountTable& table_;
    std::vector<std::pair<host::Route, host::Route>>
        caches_; // that lie elsewhere than in the home, with their stores
    std::map<std::string, std::string> stores_;
};

} // namespace

std::string lasting_source(const Planning& planning, const std::string& path) {
    const Mount* mount = planning.table.mount_of(sys::parent(path));
    return mount != nullptr && mount->kind == Kind::lasting ? mount->source + path.substr(mount->path.size())
                                                            : "";
}

// Where the home is read-only, no mount point can be made in it. So its entries are mounted one by one. Only
// the native backend follows no link that an agent puts in their place meanwhile.
void show_read_only_home(Planning& planning, const std::string& below) {
    auto& [session, host, plan, table, homes] = planning;
    if (!plan.store.home.empty() || session.policy.text("home_access") != "private" ||
        plan.backend != BackendKind::native)
        return;
    const std::string source =
        home_in(
            store_in(host.resolve(stores_under(store_base(session), host.account)).path, session.project)) +
        below;
    sys::error_of([&] {
        for (const auto& [name, type] : planning.host.list_types(source)) {
            const std::string path = sys::cat(planning.homes[0], below, "/", name);
            const Reason reason = planning.table.mount_of(path)->reason;
            if (planning.table.mount_of(path)->path == path) continue;
            if (planning.table.has_mounts_below(path)) {
                if (type == host::FileType::directory)
                    show_read_only_home(planning, sys::cat(below, "/", name));
            } else if (type == host::FileType::link) {
                planning.table.put(
                    {Kind::link, path, planning.host.inspect(sys::under(source, name)).target, reason});
            } else {
                planning.table.put({Kind::read_only, path, sys::under(source, name), reason, true});
            }
        }
    });
}

void add_lasting_directories(Planning& planning) {
    const std::string& access = planning.session.policy.text("home_access");
    Stores stores(planning);
    if (access == "write") return;
    if (access == "private") stores.add_home();
    stores.add_uv_cache();
    for (const auto& rule : planning.session.conversations) stores.add_conversations(rule);
}

} // namespace policy
