#include "policy/plan/mounts/filesystem.hpp"

#include "host/project_servers.hpp"
#include "policy/config/slurm_clients.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;
constexpr const char* itself = "agent-sandbox itself";

void add_base(Planning& planning) {
    auto& [session, host, plan, table, homes] = planning;
    constexpr const char* always = "every sandbox";
    table.put({Kind::proc, "/proc", "", always});
    table.put({Kind::terminals, "/dev/pts", "", always});
    table.put({.kind = Kind::scratch,
               .path = host::runtime_directory(host.account.uid),
               .reason = always,
               .memory_share = 2});
    for (const char* name : {"null", "zero", "full", "random", "urandom", "tty"})
        table.put({Kind::device, sys::cat("/dev/", name), sys::cat("/dev/", name), always});
    for (const auto& [name, target] : {std::pair{"fd", "/proc/self/fd"},
                                       {"stdin", "/proc/self/fd/0"},
                                       {"stdout", "/proc/self/fd/1"},
                                       {"stderr", "/proc/self/fd/2"},
                                       {"ptmx", "pts/ptmx"}})
        table.put({Kind::link, sys::cat("/dev/", name), target, always});
    table.keep_links(host.resolve("/var/run"));

    const auto temporary = [&](const char* path, Key key) {
        const host::Route route = planning.host.resolve(path);
        const Policy& policy = planning.session.policy;
        const bool shared = !policy.flag(key) && route.exists();
        planning.table.put(route, shared ? Kind::writable : Kind::scratch, reason_of(key, policy.value(key)));
    };
    temporary("/tmp", "private_tmp");
    temporary("/var/tmp", "private_tmp");
    temporary("/dev/shm", "private_ipc");
}

void add_own_programs(Planning& planning, const host::Installation& installation) {
    auto& [session, host, plan, table, homes] = planning;
    const auto canonical = [&](const std::string& path) { return planning.host.resolve(path).path; };
    table.put({Kind::read_only, sys::under(inside::programs, "agent-sandbox"),
               canonical(installation.launcher), itself});
    table.put({Kind::read_only, sys::under(inside::programs, "sandbox-notify"),
               canonical(sys::under(installation.programs, "sandbox-notify")), itself});
    // With the other backends the keeper is a program, which must be visible. It keeps its path, since
    // firejail cannot mount it elsewhere.
    for (const auto& path : plan.backend == BackendKind::native
                                ? sys::Strings{}
                                : sys::Strings{installation.programs, installation.launcher})
        if (const host::Route route = host.resolve(path); !table.shows_host(route.path))
            table.put(route, Kind::read_only, itself);
    table.put({Kind::text, host::project_marker(session.project), "", itself});
    if (session.slurm_programs.empty()) return;
    const std::string stub = canonical(sys::under(installation.programs, "stub"));
    table.put({Kind::read_only, sys::under(inside::directory, "stub"), stub, itself});
    for (const char* command : slurm_commands) {
        table.put({Kind::link, sys::under(inside::programs, command), "../stub", itself});
        for (const auto& path :
             {sys::under(session.slurm_programs, command), wrapper_for(session, command)}) {
            if (path.empty()) continue;
            // A site may link every client to one wrapper, or to something that is no Slurm client at all.
            if (const host::Route real = host.resolve(path);
                real.is_file() && sys::leaf(real.path) == command && table.shows_host(real.path))
                table.put({Kind::read_only, real.path, stub, itself});
        }
    }
}

// The broker captures no UDP. glibc has RES_OPTIONS for this, but other resolvers read only the file.
void add_resolver_option(Planning& planning) {
    if (planning.plan.network.capture != Network::Capture::notification) return;
    const host::Route route = planning.host.resolve("/etc/resolv.conf");
    if (route.is_file() && planning.table.shows_host(route.path))
        planning.table.put({Kind::text, route.path,
                            planning.host.read(route.path, SIZE_MAX).value_or("") + "\noptions use-vc\n",
                            "name resolution"});
}

// The host's devpts is not inside, so the terminal is mounted at /dev/console, where tty(1) and tmux find it.
void add_terminal(Planning& planning, const std::string& terminal) {
    if (!terminal.empty()) planning.table.put({Kind::device, "/dev/console", terminal, "the terminal", true});
}

// Puts the large scratch directories on disk, where the steps of a job share them. Each project has its own,
// since an agent can add a step to another project's job.
void place_scratch(Planning& planning, const PlanInputs& inputs) {
    auto& [session, host, plan, table, homes] = planning;
    const auto own_scratch = [&](const std::string& path) {
        const Mount* mount = planning.table.mount_of(path);
        return mount != nullptr && mount->path == path && mount->kind == Kind::scratch ? std::optional(*mount)
                                                                                       : std::nullopt;
    };
    const std::string shared_memory = host.resolve("/dev/shm").path;
    // Slurm limits a job's memory, so its shared memory is as large as the host's.
    if (auto mount = own_scratch(shared_memory);
        mount && (inputs.is_step || host.environment.contains("SLURM_JOB_ID"))) {
        mount->memory_share = 50;
        table.put(*mount);
    }
    if (!inputs.shared_scratch && inputs.temporary_directory.empty()) return;
    plan.temporary_directory = inputs.temporary_directory;
    std::map<std::string, std::string> names{
        {host.resolve("/tmp").path, "tmp"}, {host.resolve("/var/tmp").path, "var-tmp"}, {homes[0], "home"}};
    // bubblewrap 0.4 cannot limit the size of a directory in memory.
    if (plan.backend == BackendKind::bwrap && !inputs.is_step) {
        names.insert({{shared_memory, "shm"}, {host::runtime_directory(host.account.uid), "run"}});
        for (const auto& name : session.policy.texts("agent_private_dirs"))
            names.emplace(host.resolve(sys::under(session.home, name)).path,
                          sys::cat("agent-", names.size()));
    }
    for (const auto& [path, name] : names) {
        auto mount = own_scratch(path);
        if (!mount) continue;
        mount->source = sys::cat(std::hash<std::string>()(session.project), ".", name);
        if (!inputs.shared_scratch) mount->source = sys::under(inputs.temporary_directory, mount->source);
        table.put(*mount);
    }
}

} // namespace

void plan_filesystem(Plan& plan, const Session& session, const host::Host& host,
                     const host::Installation& installation, const PlanInputs& inputs) {
    Planning planning{session, host, plan, {plan, host, session.project}, homes_of(session, host)};
    const slurm::Site slurm = slurm::inspect_site(host, session.slurm_programs);

    check_project(planning);
    add_base(planning);
    add_grants(planning);
    add_node_scratch(planning, inputs);
    add_toolchains(planning);
    add_agent_programs(planning);
    add_devices(planning);
    add_container_files(planning, inputs);
    protect_project(planning);
    add_restrictions(planning, installation, slurm.secrets);
    guard_credentials(planning);
    set_logins_apart(planning);
    add_lasting_directories(planning);
    add_seeded_files(planning);
    Values settings_files = add_git_files(planning, installation);
    sys::append(settings_files, session.toolchains.settings_files);
    filter_home_files(planning, settings_files);
    add_agent_files(planning, installation);
    add_login_files(planning);
    plan_injection(planning, installation);
    add_accounts(planning);
    add_ssh_files(planning);
    if (plan.socket_guard == SocketGuard::masks) mask_sockets(planning);
    add_own_programs(planning, installation);
    add_mail_block(planning, installation);
    add_resolver_option(planning);
    add_job_files(planning, inputs, slurm);
    if (!inputs.step.empty()) plan.variables.task_prolog = slurm.task_prolog;
    hold_protected_paths(planning, installation);
    add_terminal(planning, inputs.terminal);
    place_scratch(planning, inputs);
    guard_automounts(planning);
    show_read_only_home(planning);
    planning.table.finish();
}

} // namespace policy
