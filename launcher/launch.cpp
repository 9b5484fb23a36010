#include "launcher/launch.hpp"

#include "audit/audit.hpp"
#include "audit/recorder.hpp"
#include "audit/redaction.hpp"
#include "host/this_host.hpp"
#include "launcher/config_files.hpp"
#include "policy/config/credentials.hpp"
#include "policy/config/profiles.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/plan/agent_places.hpp"
#include "policy/wire/session_info.hpp"
#include "sandbox/backends/fallback/fallback_backend.hpp"
#include "sandbox/supervisor/placeholders.hpp"
#include "sandbox/supervisor/resource_limits.hpp"
#include "sandbox/supervisor/supervisor.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

namespace launcher {
namespace {

constexpr std::chrono::seconds time_to_conclude{10};

// An inherited descriptor of a directory or a socket would be a way out.
void close_inherited() {
    sys::fill_closed_stdio();
    sys::close_others({});
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (S_ISDIR(sys::status_of(fd).st_mode))
            sys::fail("descriptor ", fd, " is a directory, through which the sandbox could leave");
}

std::string banner(const Prepared& prepared) {
    const size_t blocked = prepared.plan.variables.removed.size();
    return sys::cat("project ", prepared.session.project, ", home ",
                    prepared.session.policy.text("home_access"), ", ", policy::name_of(prepared.plan.backend),
                    " backend, ", sys::counted(blocked, "variable"), " blocked; the network is ",
                    prepared.plan.network.mode_name());
}

// The working directory if the sandbox has it, and otherwise the project.
std::string starting_directory(const Prepared& prepared) {
    const std::string directory = sys::read_link("/proc/self/cwd").value_or("");
    const policy::Mount* mount = prepared.plan.layout.mount_of(directory);
    return mount != nullptr && mount->shows_host() ? directory : prepared.session.project;
}

// The native backend, and its ways to capture the network, are probed by trying them, each time with a new
// keeper. With another backend there is none.
Prepared prepare_with_keeper(const policy::Launch& launch, std::unique_ptr<sandbox::NativeBackend>& keeper) {
    for (policy::Captures captures{.notification = seccomp::can_notify(seccomp::Tracer::namespace_owner)};;) {
        std::optional<sandbox::Obstacle> to_native;
        try {
            keeper =
                std::make_unique<sandbox::NativeBackend>(sandbox::NativeBackend::Privilege::user_namespace);
        } catch (const sys::Error& error) {
            to_native = sandbox::obstacle_in(error);
        }
        const host::ThisHost host;
        Prepared prepared = prepare(host, launch, to_native, captures);
        deploy_template(host);
        if (prepared.plan.backend != policy::BackendKind::native) keeper.reset();
        if (!keeper || keeper->open_network(prepared.plan.network, captures)) return prepared;
    }
}

sandbox::Invocation invocation_of(const Prepared& prepared, const policy::Launch& launch,
                                  sys::Strings command) {
    const policy::Plan& plan = prepared.plan;
    if (const policy::Agent* agent = policy::launched_agent(prepared.session, launch.command);
        agent != nullptr && !agent->program.empty() && !agent->arguments.empty())
        command[0] = sys::lookup(plan.variables.set, inside::root_variable) +
                     sys::under(inside::programs, agent->name);
    return {starting_directory(prepared), command, plan.variables.applied_to(sys::current_environment()),
            prepared.session.policy.texts("sandbox_modules")};
}

// A variable like LD_LIBRARY_PATH may lead to what the agent has just written.
void summarize(const policy::Session& session, const policy::SessionInfo& info) {
    sys::Environment environment = policy::site_variables(sys::current_environment());
    for (const char* name : {"HOME", "XDG_STATE_HOME", "PATH"})
        if (const char* value = getenv(name)) environment[name] = value;
    environment["LD_LIBRARY_PATH"] = sys::join(session.slurm_libraries, ":");
    sys::wait_for(sys::spawn({sys::under(host::this_installation().programs, "overseer"),
                              {"overseer", "summary", info.session, sys::cat(info.start)},
                              environment,
                              {-1, -1, STDERR_FILENO}}));
}

// For the watchdog's thread, while the main one waits for a file server. A child takes the work over, and the
// user gets their prompt back.
[[noreturn]] void finish_in_background(const policy::Session& session, int status,
                                       const std::function<void()>& conclude) {
    sys::report(sys::cat("warning: no answer from ", session.home,
                         " or the project; the login will be saved and protected "
                         "paths checked once there is one, and `agent-sandbox log` will have the result"));
    sys::fork_child([&] {
        setsid();
        const sys::Fd null = sys::open_file("/dev/null", O_RDWR);
        for (int fd = 0; fd <= STDERR_FILENO; ++fd)
            if (fd != STDERR_FILENO || isatty(fd) == 0) dup2(null.get(), fd);
        // This call always asks the server.
        for (const auto& path : {session.home, session.project})
            if (struct statvfs answer{}; statvfs(path.c_str(), &answer) < 0)
                sys::report("cannot reach " + path);
        conclude();
        return 0;
    });
    sys::exit_like(status);
}

int run_sandbox(policy::Launch launch, const sys::Strings& command,
                const std::vector<sandbox::Publication>& publications) {
    for (const auto& [address, port] : publications)
        if (address && !address->is_loopback()) launch.published.push_back(port);
    std::unique_ptr<sandbox::NativeBackend> keeper;
    Prepared prepared = prepare_with_keeper(launch, keeper);
    auto& [session, plan] = prepared;
    if (!publications.empty() && plan.network.capture != policy::Network::Capture::own_namespace)
        plan.warnings.emplace_back(
            "--publish cannot keep this host's other users out: the sandbox shares the host's network");
    else if (!publications.empty() && !keeper)
        sys::fail("--publish needs the native backend where the network is isolated");
    const sandbox::ResourceLimits limits(session.id, plan);
    const sandbox::Placeholders placeholders(session, plan);
    report_all(plan.warnings);

    const sys::Environment environment = sys::current_environment();
    for (const auto& name : policy::secret_variables(session.policy, environment))
        audit::keep_out_of_logs(environment.at(name));
    std::optional<sandbox::FallbackBackend> program;
    sandbox::Backend& backend =
        keeper ? static_cast<sandbox::Backend&>(*keeper) : program.emplace(session, plan);
    sandbox::Supervisor supervisor(session, plan, environment, {sys::lookup(environment, "SLURM_JOB_ID")});
    const sandbox::JoinInfo join_info = supervisor.build(backend, publications);
    if (!session.policy.flag("sandbox_quiet")) sys::report(banner(prepared));

    constexpr size_t shown = 200;
    const policy::SessionInfo info{session.id, session.project,
                                   audit::redacted(sys::join(command, " ")).substr(0, shown),
                                   sys::seconds_now()};
    sys::Fd sign = sys::memory_file(policy::session_info_name, sys::encode(info));
    audit::record(audit::Event::session_start, command[0], sys::shell_words(command));
    const sandbox::Invocation invocation = invocation_of(prepared, launch, command);
    const sandbox::Waiter serve = [&](const auto& fds) { return supervisor.serve_until(fds); };
    const int status =
        program ? program->run(join_info.confinement, invocation, {}, serve)
                : sandbox::run_confined(join_info, {[&] { return sandbox::exec_command(invocation); }, {}},
                                        serve);
    supervisor.end(backend);
    sign.close();
    const auto conclude = [&] {
        const sys::Strings warnings = supervisor.conclude();
        report_all(warnings);
        audit::record(
            audit::Event::session_end, command[0],
            sys::cat(sys::describe_status(status), warnings.empty() ? "" : "; ", sys::join(warnings, "; ")));
        if (prepared.session.policy.flag("cleanup_materialized_blocked_files"))
            report_all(placeholders.remove());
    };
    {
        const sys::Watchdog watchdog(time_to_conclude,
                                     [&] { finish_in_background(prepared.session, status, conclude); });
        supervisor.stop_login_sync();
        conclude();
    }
    if (audit::flush_records() && supervisor.has_served() && isatty(STDIN_FILENO) != 0 &&
        isatty(STDERR_FILENO) != 0 && !session.policy.flag("sandbox_quiet"))
        summarize(session, info);
    return status;
}

} // namespace

Prepared prepare(const host::Host& host, const policy::Launch& launch,
                 const std::optional<sandbox::Obstacle>& to_native, const policy::Captures& captures) {
    const host::Installation installation = host::this_installation();
    sys::Strings warnings;
    Prepared prepared{policy::load_session(host, installation, launch, warnings), {}};
    policy::check_way_to_project(prepared.session, host, launch.project);
    prepared.session.id = sys::random_token();
    policy::PlanInputs inputs;
    inputs.captures = captures;
    inputs.is_step = false;
    inputs.terminal = sandbox::own_terminal();
    sandbox::choose_backend(prepared.session.policy, to_native, inputs);
    prepared.session.backend = inputs.backend;
    prepared.plan = policy::make_plan(prepared.session, host, installation, inputs);
    prepared.plan.warnings.insert(prepared.plan.warnings.begin(), warnings.begin(), warnings.end());
    return prepared;
}

void run(const policy::Launch& launch, const sys::Strings& command,
         const std::vector<sandbox::Publication>& publications) {
    close_inherited();
    sys::exit_like(run_sandbox(launch, command, publications));
}

void report_all(const sys::Strings& warnings) {
    for (const auto& warning : warnings) sys::report("warning: " + warning);
}

} // namespace launcher
