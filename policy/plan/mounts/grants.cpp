#include "policy/model/store.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;

struct Grant {
    host::Route route;
    Kind kind;
    Reason reason;
    std::string_view setting;
    bool is_expected = false; // a person wrote it for this site, and would want to hear if it is missing

    [[nodiscard]] bool is_file() const { return setting == "agent_state_files"; }
    [[nodiscard]] bool is_created() const { return is_file() || setting == "home_writable"; }
};

// The bash tool's stock config lists readable paths that only some sites have.
bool is_expected(Key key, const Value& value) {
    return value.is_from_file() && !(key.name == "readonly_mounts" &&
                                     value.origin.substr(0, value.origin.rfind(':')).ends_with(".conf"));
}

std::vector<Grant> collect(const Planning& planning) {
    const Session& session = planning.session;
    std::vector<Grant> grants;
    const auto add = [&](Key key, Kind kind) {
        for (const auto& value : session.policy.list(key)) {
            const host::Route route = planning.host.resolve(sys::under(session.home, value.text));
            // The user was shown a path without links. Someone has put one there since.
            if (value.is_live() && !route.links.empty()) continue;
            grants.push_back({route, kind, reason_of(key, value), key.name, is_expected(key, value)});
        }
    };
    // At one and the same path, a later grant replaces an earlier one.
    add("readonly_mounts", Kind::read_only);
    add("home_readonly", Kind::read_only);
    if (session.policy.text("home_access") != "write") add("agent_private_dirs", Kind::scratch);
    add("agent_state_files", Kind::writable);
    add("home_writable", Kind::writable);
    add("extra_writable_paths", Kind::writable);
    return grants;
}

// The first link on the route that an agent could have made; null if none.
const host::Route::Link* planted_link(const Planning& planning, const host::Route& route,
                                      const sys::Strings& writable) {
    const auto found = std::ranges::find_if(route.links, [&](const host::Route::Link& link) {
        return sys::within_any(link.path, writable) || could_be_project(planning, sys::parent(link.path));
    });
    return found == route.links.end() ? nullptr : &*found;
}

void add_home(Planning& planning) {
    const Value& access = planning.session.policy.value("home_access");
    const host::Route route = planning.host.resolve(planning.session.home);
    // add_lasting_directories makes a private home of the scratch one.
    Kind kind = sys::is_one_of(access.text, "private tmpwrite") ? Kind::scratch : Kind::sealed;
    if (route.exists() && access.text == "read") kind = Kind::read_only;
    if (route.exists() && access.text == "write") {
        kind = Kind::writable;
        planning.plan.warnings.push_back(sys::cat(
            reason_of("home_access", access), " is \"write\": the sandbox can "
                                              "change files, such as ~/.bashrc, that later run outside it"));
    }
    planning.table.put(route, kind, reason_of("home_access", access));
    // A grant of /home must not reveal the account's home when $HOME points elsewhere.
    for (const auto& other : planning.homes)
        if (other != route.path && planning.table.shows_host(other) && !planning.table.is(other, kind))
            planning.table.put({Kind::sealed, other, "", reason_of("home_access", access)});
}

void add_grant(Planning& planning, const Grant& grant) {
    const host::Route& route = grant.route;
    if (grant.kind == Kind::scratch && !may_cover(planning.host, route)) {
        planning.plan.warnings.push_back(
            sys::cat(route.path, " in ", grant.reason, " gets no private directory: it is not yours"));
        return;
    }
    if (host::is_reserved(route.path)) {
        planning.table.decline(route.path, grant.reason, "the sandbox has its own");
    } else if (sys::contains(planning.homes, route.path)) {
        planning.table.decline(route.path, grant.reason, "home_access decides about the home directory");
    } else if (route.exists()) {
        if (grant.kind != Kind::scratch || route.is_directory())
            planning.table.put(route, grant.kind, grant.reason);
        if (grant.kind != Kind::scratch && route.type == host::FileType::other)
            planning.plan.sockets.push_back(route.path);
        planning.table.pin(route);
    } else if (route.is_missing() && (grant.is_created() || grant.kind == Kind::scratch)) {
        if (grant.is_created()) planning.plan.creations.push_back({route.path, !grant.is_file()});
        planning.table.put(route, grant.kind, grant.reason, true);
    } else if (grant.is_expected && !sys::within_any(route.path, planning.homes) &&
               !sys::within_any(route.path, {"/lib32", "/lib64"})) {
        planning.table.decline(route.path, grant.reason,
                               route.is_missing() ? "it does not exist" : "you cannot reach it");
    }
}

// Everywhere that this policy may let a sandbox write.
sys::Strings writable_places(const Planning& planning, const std::vector<Grant>& grants) {
    sys::Strings places{planning.session.project};
    if (planning.session.policy.text("home_access") == "write") places.push_back(planning.homes[0]);
    for (const auto& mount : {"/tmp", "/var/tmp", "/dev/shm"})
        if (planning.table.is(mount, Kind::writable)) places.emplace_back(mount);
    for (const auto& grant : grants) {
        const std::string& path = grant.route.path;
        if (grant.kind == Kind::writable && !host::is_reserved(path) && !sys::contains(planning.homes, path))
            places.push_back(path);
    }
    return places;
}

// A grant through a link that a sandbox could have made counts only if its target is granted anyway.
void add_through_link(Planning& planning, const Grant& grant, const host::Route::Link& link) {
    auto& [session, host, plan, table, homes] = planning;
    const std::string& path = grant.route.path;
    if (table.is(path, Kind::writable) || (grant.kind == Kind::read_only && table.shows_host(path))) {
        table.keep_links(grant.route);
        if (grant.kind == Kind::read_only && session.policy.text("home_access") != "write" &&
            path != session.project)
            add_grant(planning, grant);
    } else {
        plan.warnings.push_back(
            sys::cat(path, " in ", grant.reason, " is not granted: the way there is the link ", link.path,
                     ", which a sandbox can change; if you trust it, list ", path, " itself"));
    }
}

} // namespace

bool could_be_project(const Planning& planning, const std::string& directory) {
    const auto is_dotted = [&](const std::string& home) { return directory.starts_with(home + "/."); };
    if (sys::includes(directory, sys::leaf(stores_under("/", planning.host.account)))) return true;
    return std::ranges::none_of(planning.homes, is_dotted) &&
           could_be_project(planning.host, planning.homes, directory);
}

void add_grants(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    const std::vector<Grant> grants = collect(planning);
    const sys::Strings writable = writable_places(planning, grants);
    const bool home_is_writable = session.policy.text("home_access") == "write";

    for (const auto& grant : grants) {
        const bool is_redundant =
            home_is_writable && sys::within(grant.route.path, homes[0]) && grant.setting == "home_readonly";
        if (!is_redundant && planted_link(planning, grant.route, writable) == nullptr)
            add_grant(planning, grant);
        if (grant.route.type == host::FileType::forbidden) table.pin(grant.route);
    }
    for (const auto& [path, target] : session.granted_links) table.keep_links({.links = {{path, target}}});
    // On most hosts this leads into /run.
    if (const host::Route resolver = host.resolve("/etc/resolv.conf");
        resolver.is_file() && table.shows_host("/etc/resolv.conf"))
        table.put(resolver, Kind::read_only, "name resolution");
    add_home(planning);
    table.put({Kind::writable, session.project, session.project, "the project"});
    table.pin(host.resolve(session.project));
    add_worktree(planning, writable);
    // In a writable directory, the sandbox could otherwise make a missing private one on the host.
    for (const auto& grant : grants)
        if (grant.kind == Kind::scratch && grant.route.is_missing() &&
            table.is(grant.route.path, Kind::scratch) &&
            table.is(sys::parent(grant.route.path), Kind::writable))
            plan.creations.push_back({grant.route.path, true, true});

    for (const auto& grant : grants)
        if (const host::Route::Link* link = planted_link(planning, grant.route, writable);
            link != nullptr && grant.route.exists())
            add_through_link(planning, grant, *link);
}

} // namespace policy
