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
        if (parent.admin) admins.push_back(resolve(planning.host, parent.text).path);
    bool narrowed = false;
    for (const auto& parent : parents) {
        if (parent.admin) continue;
        narrowed = true;
        const std::string path = resolve(planning.host, parent.text).path;
        // The default, /, is how a ticket from a host without an admin file arrives.
        if (admins.empty() || sys::within_any(path, admins))
            users.push_back(path);
        else if (parent.origin.empty())
            users = admins;
        else
            planning.plan.warnings.push_back(
                sys::cat(parent.text, " in ", rule_name("allowed_project_parents", parent),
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

bool is_system_directory(const std::string& path) {
    return is_reserved(path) ||
           sys::contains(sys::words("/opt /srv /var /var/lib /var/log /var/spool"), path) ||
           sys::within_any(path, sys::words("/usr /etc /bin /sbin /lib /lib32 /lib64 /boot /sys /run"));
}

// Some sites let root own the home directories, but then it is the admin who has named them.
bool may_cover(const Host& host, const Route& route) {
    return !is_system_directory(route.path) &&
           (!route.exists() || host.inspect(route.path).owner == host.account.uid ||
            route.path == resolve(host, host.account.home).path);
}

bool is_reserved(const std::string& path) {
    if (sys::contains(sys::words("/ /run /run/user /tmp /var/tmp /dev/shm"), path)) return true;
    return !sys::within(path, "/dev/shm") && sys::within_any(path, {"/proc", "/dev", inside::directory});
}

void check_project(Planning& planning) {
    const auto& [session, host, plan, table, homes] = planning;
    const std::string& project = session.project;
    constexpr const char* remedy = "; start in a project's own directory, or name one with --project-dir";
    const Route route = resolve(host, project);
    if (route.type == FileType::forbidden)
        sys::fail("the project ", project, " cannot be reached: Permission denied");
    if (!route.exists()) sys::fail("the project ", project, " does not exist on this host");
    if (route.type != FileType::directory) sys::fail("the project ", project, " is not a directory");
    if (route.path != project)
        sys::fail("the project ", project, " now leads to ", route.path, "; launch again");
    if (is_system_directory(project))
        sys::fail(project, " is a system directory and cannot be the project", remedy);
    if (is_system_directory(homes[0]))
        sys::fail("the home directory ", homes[0], " is a system directory; set HOME to your own");
    if (!may_cover(host, resolve(host, homes[0])))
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
