#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr size_t max_file_size = size_t{256} << 20;

// The rows of passwd or group that belong to the system, not to people: those with the system's ids or one
// of the NAMES.
std::vector<sys::Strings> system_rows(const std::string& text, size_t width, const sys::Strings& names) {
    std::vector<sys::Strings> rows;
    for (const auto& line : sys::lines(text)) {
        auto row = sys::split(line, ':');
        const auto id = row.size() == width ? sys::to_number(row[2]) : std::nullopt;
        if (id && (*id < 1000 || *id == 65534 || sys::contains(names, row[0])))
            rows.push_back(std::move(row));
    }
    return rows;
}

// Services often have high ids. A person whose account is closed cannot log in either, but has a home among
// those of other people.
sys::Strings service_names(const std::string& passwd, const host::Host& host) {
    sys::Strings names{"slurm", "munge"};
    for (const auto& line : sys::lines(passwd))
        if (line.ends_with("/nologin") || line.ends_with("/false"))
            if (const auto row = sys::split(line, ':');
                row.size() == 7 && !sys::within(row[5], sys::parent(host.account.home)) &&
                (row[5].empty() || row[5] == "/nonexistent" || sys::within(row[5], "/var") ||
                 sys::within(row[5], "/opt") || host::is_system_directory(row[5])))
                names.push_back(row[0]);
    return names;
}

std::string field(std::string text) {
    std::erase_if(text, [](char c) { return c == ':' || c == '\n'; });
    return text;
}

// The user's own rows come from the name service, which may be LDAP alone.
std::string filter_passwd(const std::string& text, const host::Host& host) {
    const sys::Account& user = host.account;
    std::string result;
    for (const auto& row : system_rows(text, 7, service_names(text, host)))
        if (row[2] != std::to_string(user.uid)) result += sys::join(row, ":") + "\n";
    return sys::cat(result, field(user.name), ":x:", user.uid, ":", user.gid, ":", field(user.full_name), ":",
                    field(user.home), ":", field(user.shell), "\n");
}

std::string filter_group(const std::string& text, const host::Host& host) {
    std::string result;
    for (const auto& row :
         system_rows(text, 4, service_names(host.read("/etc/passwd", max_file_size).value_or(""), host)))
        if (std::ranges::none_of(host.groups,
                                 [&](const sys::Group& own) { return std::to_string(own.id) == row[2]; }))
            result += sys::cat(row[0], ":x:", row[2], ":\n");
    for (const auto& group : host.groups)
        result += sys::cat(field(group.name), ":x:", group.id, ":", field(host.account.name), "\n");
    return result;
}

std::string filter_nsswitch(const std::string& text, const host::Host& /*host*/) {
    const auto databases = sys::words("passwd group shadow gshadow initgroups netgroup");
    std::string result;
    for (const auto& line : sys::lines(text))
        if (!sys::contains(databases, sys::trim(sys::before(line, ':')))) result += line + "\n";
    for (const auto& database : databases) result += database + ": files\n";
    return result;
}

} // namespace

void add_accounts(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    const Reason reason = reason_of("filter_passwd", session.policy.value("filter_passwd"));
    const bool filtered = session.policy.flag("filter_passwd") && provides(plan.backend, "filter_passwd");
    for (const char* path :
         {"/run/nscd", "/run/nslcd", "/run/systemd/userdb", "/var/lib/sss/mc", "/var/lib/sss/pipes/nss"}) {
        const host::Route route = host.resolve(path);
        if (filtered) {
            table.hide(route, reason, session.policy.value("filter_passwd").admin,
                       MountTable::IfMissing::nothing);
        } else if (route.exists() && !table.is_hidden(route.path)) {
            table.put(route, Mount::Kind::read_only, reason);
            plan.sockets.push_back(route.path);
        }
    }
    if (!filtered) return;
    const auto replace = [&](const char* path, std::string (*filter)(const std::string&, const host::Host&)) {
        const host::Route route = planning.host.resolve(path);
        if (!route.is_file() || !planning.table.shows_host(route.path)) return;
        const std::string text =
            filter == nullptr
                ? ""
                : filter(planning.host.read(route.path, max_file_size).value_or(""), planning.host);
        planning.table.put({Mount::Kind::text, route.path, text, reason});
    };
    replace("/etc/passwd", filter_passwd);
    replace("/etc/group", filter_group);
    replace("/etc/nsswitch.conf", filter_nsswitch);
    for (const char* path :
         {"/etc/passwd-", "/etc/group-", "/etc/subuid", "/etc/subgid", "/etc/subuid-", "/etc/subgid-"})
        replace(path, nullptr);
}

} // namespace policy
