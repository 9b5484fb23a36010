// The read-only grants for what the launch's environment uses. See policy/config/toolchains.hpp.
#include "policy/config/render.hpp"
#include "policy/config/toolchains.hpp"
#include "policy/model/secret_stores.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;

bool is_too_wide(const Planning& planning, const host::Route& route) {
    const auto holds_secrets = [&](const std::string& home) {
        return !secret_store_at(route.path, home).empty();
    };
    const bool holds_projects =
        route.owner == planning.host.account.uid && sys::within(planning.session.project, route.path);
    return host::is_reserved(route.path) || host::is_system_directory(route.path) || holds_projects ||
           std::ranges::any_of(planning.homes, holds_secrets);
}

// Python has one user site, and inside that is the private one. A file there adds the user's own.
void keep_user_site(Planning& planning, const std::string& site, const Reason& reason) {
    if (planning.session.policy.text("home_access") != "private") return;
    const std::string file = sys::cat(planning.homes[0], "/", install_prefix, "/lib/",
                                      sys::leaf(sys::parent(site)), "/site-packages/outside.pth");
    planning.table.put(
        {Kind::text, file, sys::cat("import site; site.addsitedir(", toml_string(site), ")\n"), reason});
}

} // namespace

// A link to something in its own directory is harmless, since whoever made it had that directory.
bool may_be_redirected(const Planning& planning, const host::Route& route) {
    return std::ranges::any_of(route.links, [&](const host::Route::Link& link) {
        const std::string directory = sys::parent(link.path);
        return planning.table.is(link.path, Kind::writable) ||
               (could_be_project(planning, directory) && !sys::within(route.path, directory));
    });
}

void add_toolchains(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    for (const auto& [path, origin, admin] : session.toolchains.paths) {
        const host::Route route = host.try_resolve(path);
        if (!route.exists() || may_be_redirected(planning, route) || is_too_wide(planning, route)) continue;
        const Reason reason(sys::cat("the launch's environment (", origin, ")"));
        table.keep_links(route);
        const Mount* mount = table.mount_of(route.path);
        if (mount == nullptr || (!mount->shows_host() && mount->path != route.path))
            table.put(route, Kind::read_only, reason, true);
        if (origin == "$PYTHONUSERBASE") keep_user_site(planning, route.path, reason);
    }
    for (const auto& path : {sys::cat(install_prefix, "/bin"), sys::cat(install_prefix, "/lib/R")})
        if (session.policy.text("home_access") == "private")
            plan.store.directories.push_back(sys::under(homes[0], path));
}

} // namespace policy
