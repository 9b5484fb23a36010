#include "host/sockets.hpp"
#include "host/ticket_key.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "policy/plan/mounts/linked_settings.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using IfMissing = MountTable::IfMissing;

constexpr std::array credential_directories = {".ssh", ".aws", ".gnupg"};

// The whole directory must be out of reach, since the engine makes a new socket whenever it starts.
void check_engine(Planning& planning, const std::string& socket) {
    const host::Route route = planning.host.resolve(socket);
    const auto is_writable = [&](const auto& path) { return planning.table.is(path, Mount::Kind::writable); };
    if (planning.table.shows_host(sys::parent(route.path)) ||
        std::ranges::any_of(route.links, is_writable, &host::Route::Link::path))
        sys::fail(reason_of("docker_socket", planning.session.policy.value("docker_socket")),
                  " lies where the sandbox could reach it ", "directly; move the socket, or add ",
                  sys::parent(route.path), " to extra_blocked_paths");
}

void hide_ways_out(Planning& planning, const sys::Strings& slurm_secrets) {
    const auto hide = [&](const std::string& path, const char* reason, IfMissing if_missing) {
        planning.table.hide(planning.host.resolve(path), reason, true, if_missing);
    };
    for (const auto& home : planning.homes)
        for (const char* name : credential_directories)
            hide(sys::under(home, name), "the built-in rule for credentials", IfMissing::directory);
    hide(planning.session.state_directory, "the built-in rule for agent-sandbox's logs",
         IfMissing::directory);
    if (const std::string key = sys::parent(host::ticket_key_directory(planning.host.account));
        key != planning.session.state_directory)
        hide(key, "the built-in rule for agent-sandbox's logs", IfMissing::directory);
    for (const auto& path : slurm_secrets)
        hide(path, "the built-in rule for Slurm's keys and config", IfMissing::nothing);
    const uid_t uid = planning.host.account.uid;
    for (const auto& path :
         {host::runtime_directory(uid), sys::cat("/tmp/tmux-", uid), host::roots_directory(uid),
          host::roots_directory(uid, "/var/tmp"), sys::cat("/run/dbus"), sys::cat("/run/systemd/private")})
        hide(path, "the built-in rule for sockets that run commands", IfMissing::directory);
}

void deny_what_admin_denies(Planning& planning) {
    const Policy& policy = planning.session.policy;
    const auto deny = [&](const std::string& path, Key key, const Value& value, IfMissing if_missing) {
        planning.table.deny_writes(planning.host.resolve(path), reason_of(key, value), true, if_missing);
    };
    for (const auto& value : policy.list("denied_writable_paths"))
        deny(value.text, "denied_writable_paths", value, IfMissing::placeholder_directory);
    for (const auto& home : planning.homes)
        for (const auto& value : policy.list("home_readonly"))
            if (value.admin)
                deny(sys::under(home, value.text), "home_readonly", value, IfMissing::placeholder_file);
}

// Whatever trusted code, or the user's next shell, reads or runs.
void deny_what_runs_outside(Planning& planning, const host::Installation& installation) {
    const Session& session = planning.session;
    const auto deny = [&](const std::string& path, IfMissing if_missing) {
        planning.table.deny_writes(planning.host.resolve(path),
                                   "the built-in rule for files that are used outside the sandbox", true,
                                   if_missing);
    };
    deny(session.config_directory, IfMissing::directory);
    deny(sys::under(session.config_directory, "conf.d"), IfMissing::directory);
    deny(planning.host.admin_directory, IfMissing::directory);
    for (const auto& profiles :
         {session.config_directory + "/agents", planning.host.admin_directory + "/agents"}) {
        deny(profiles, IfMissing::directory);
        for (const auto& name : planning.host.list(profiles))
            deny(sys::under(profiles, name), IfMissing::nothing);
    }
    for (const auto& path : session.own_files) deny(path, IfMissing::nothing);
    for (const auto& path : {installation.launcher, installation.programs}) deny(path, IfMissing::nothing);
    if (!session.slurm_programs.empty()) deny(session.slurm_programs, IfMissing::nothing);
    for (const auto& home : planning.homes) {
        // The latter is read by a launch without $XDG_CONFIG_HOME.
        for (const char* name : {".slurm", ".config/agent-sandbox"})
            deny(sys::under(home, name), IfMissing::directory);
        if (session.policy.text("home_access") == "write") continue;
        for (const char* name : startup_files) deny(sys::under(home, name), IfMissing::placeholder_file);
        for (const char* name : {"fish", "systemd", "environment.d"})
            deny(sys::cat(home, "/.config/", name), IfMissing::directory);
    }
    if (session.policy.text("home_access") == "write") return;
    for (const auto& path : linked_settings(planning))
        if (const host::Route route = planning.host.try_resolve(path);
            planning.table.is(route.path, Mount::Kind::writable) &&
            planning.table.mount_of(route.path)->path != route.path)
            deny(path, IfMissing::placeholder_file);
}

} // namespace

void mask_sockets(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    sys::Strings as_written = session.policy.texts("readonly_mounts");
    as_written.push_back(session.home);
    for (const auto& bound : host::bound_sockets(host)) {
        // Other users' sockets could lie in a hung mount, so only paths under the grants are looked up.
        if (!table.is(bound, Mount::Kind::read_only) && !sys::within_any(bound, as_written)) continue;
        if (const host::Route route = host.resolve(bound); route.type == host::FileType::other &&
                                                           table.is(route.path, Mount::Kind::read_only) &&
                                                           !sys::within_any(route.path, plan.sockets))
            table.put(
                {Mount::Kind::text, route.path, "", "the built-in rule for sockets that run commands", true});
    }
}

void add_restrictions(Planning& planning, const host::Installation& installation,
                      const sys::Strings& slurm_secrets) {
    hide_blocked_paths(planning);
    hide_ways_out(planning, slurm_secrets);
    deny_what_admin_denies(planning);
    deny_what_runs_outside(planning, installation);
    if (const std::string& socket = planning.session.policy.text("docker_socket"); !socket.empty())
        check_engine(planning, socket);
}

} // namespace policy
