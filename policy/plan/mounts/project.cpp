#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

void check_parents(Planning& planning) {
    const auto& project = planning.session.project;
    const Values& parents = planning.session.policy.list("allowed_project_parents");
    sys::Strings admins;
    sys::Strings users;
    for (const auto& parent : parents)
        if (parent.admin) admins.push_back(planning.host.resolve(parent.text).path);
    bool narrowed = false;
    for (const auto& parent : parents) {
        if (parent.admin) continue;
        narrowed = true;
        const std::string path = planning.host.resolve(parent.text).path;
        // The default, /, is how a ticket from a host without an admin file arrives.
        if (admins.empty() || sys::within_any(path, admins))
            users.push_back(path);
        else if (parent.is_default())
            users = admins;
        else
            planning.plan.warnings.push_back(
                sys::cat(parent.text, " in ", reason_of("allowed_project_parents", parent),
                         " is ignored: it is not under the admin's ", sys::join(admins, ", ")));
    }
    const sys::Strings& allowed = narrowed ? users : admins;
    if (allowed.empty())
        sys::fail("allowed_project_parents leaves no place for a project; name a directory",
                  admins.empty() ? "" : " under ", sys::join(admins, " or "));
    if (!sys::within_any(project, allowed))
        sys::fail(project, " cannot be the project: allowed_project_parents allows only ",
                  sys::join(allowed, ", "));
}

} // namespace

// The account's home counts whoever owns it, since some sites let root own the home directories.
bool may_cover(const host::Host& host, const host::Route& route) {
    return !host::is_system_directory(route.path) && (!route.exists() || route.owner == host.account.uid ||
                                                      route.path == host.resolve(host.account.home).path);
}

void check_project(Planning& planning) {
    const auto& [session, host, plan, table, homes] = planning;
    const std::string& project = session.project;
    constexpr const char* remedy = "; start in a project's own directory, or name one with --project-dir";
    const host::Route route = host.resolve(project);
    if (route.type == host::FileType::forbidden)
        sys::fail("the project ", project, " cannot be reached: Permission denied");
    if (!route.exists()) sys::fail("the project ", project, " does not exist on this host");
    if (!route.is_directory()) sys::fail("the project ", project, " is not a directory");
    if (route.path != project)
        sys::fail("the project ", project, " now leads to ", route.path, "; launch again");
    if (host::is_system_directory(project))
        sys::fail(project, " is a system directory and cannot be the project", remedy);
    if (host::is_system_directory(homes[0]))
        sys::fail("the home directory ", homes[0], " is a system directory; set HOME to your own");
    if (!may_cover(host, host.resolve(homes[0])))
        sys::fail("the home directory ", homes[0], " is not yours; set HOME to your own");
    for (const auto& home : homes)
        if (sys::within(home, project) && session.policy.text("home_access") != "write")
            sys::fail(project,
                      " cannot be the project: it holds your home directory, whose start-up files run "
                      "outside the sandbox",
                      remedy);
    if (!host.can_write(project))
        sys::fail(project, " cannot be the project: you cannot write to it", remedy);
    check_parents(planning);
}

} // namespace policy
