#include "launcher/launch.hpp"

#include "audit/redaction.hpp"
#include "host/this_host.hpp"
#include "launcher/config_files.hpp"
#include "launcher/editor/relay.hpp"
#include "launcher/project_use.hpp"
#include "launcher/session_slot.hpp"
#include "launcher/snapshots.hpp"
#include "policy/config/credentials.hpp"
#include "policy/config/logins.hpp"
#include "policy/config/profiles.hpp"
#include "policy/plan/agent_places.hpp"
#include "policy/plan/program_check.hpp"
#include "sandbox/backends/temporary_directory.hpp"
#include "sandbox/confine/stdio_files.hpp"
#include "sandbox/supervisor/lifecycle.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace launcher {
namespace {

// An inherited descriptor of a directory or a socket would be a way out.
void close_inherited() {
    sys::fill_closed_stdio();
    sys::close_others({});
    sandbox::refuse_stdio_directories();
}

std::string banner(const Prepared& prepared) {
    sys::Strings readable;
    for (const auto& secret : prepared.plan.injection.readable) readable.push_back(secret.first);
    const size_t blocked = prepared.plan.variables.removed.size();
    return sys::cat(
        "project ", prepared.session.project, ", home ", prepared.session.policy.text("home_access"), ", ",
        policy::name_of(prepared.plan.backend), " backend, ", sys::counted(blocked, "variable"),
        " blocked; the network is ", prepared.plan.network.mode_name(),
        readable.empty() ? "" : "; the sandbox can read the secrets in ", sys::join(readable, ", "));
}

// The working directory if the sandbox has it, and otherwise the project.
std::string starting_directory(const Prepared& prepared) {
    const std::string directory = sys::read_link("/proc/self/cwd").value_or("");
    const policy::Mount* mount = prepared.plan.layout.mount_of(directory);
    return mount != nullptr && mount->shows_host() ? directory : prepared.session.project;
}

// A KEEPER sets the network up meanwhile, which takes about as long as planning the mounts.
Prepared plan_launch(const host::Host& host, const policy::Launch& launch,
                     const std::optional<sandbox::Obstacle>& to_native, const policy::Captures& captures,
                     sandbox::NativeBackend* keeper) {
    const host::Installation installation = host::this_installation();
    sys::Strings warnings;
    policy::Session session = policy::load_session(host, installation, launch, warnings);
    policy::check_way_to_project(session, host, launch.project);
    session.id = sys::random_token();
    policy::PlanInputs inputs{.terminal = sandbox::own_terminal(), .captures = captures, .is_step = false};
    sandbox::choose_backend(session.policy, to_native, inputs);
    session.backend = inputs.backend;
    if (sys::Strings repeated; keeper != nullptr && inputs.backend == policy::BackendKind::native)
        keeper->begin_network(policy::plan_network(session.policy, inputs.captures, repeated));
    if (!policy::relocates(inputs.backend)) inputs.temporary_directory = sandbox::temporary_path();
    policy::Plan plan = policy::make_plan(session, host, installation, inputs);
    if (plan.network.mode == policy::Network::Mode::open && policy::let_logins_inside(session))
        plan = policy::make_plan(session, host, installation, inputs);
    sys::append(warnings, plan.warnings);
    if (const std::string warning = policy::differing_programs(plan, host); !warning.empty())
        warnings.push_back(warning);
    return {std::move(session), std::move(plan), warnings};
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
        Prepared prepared = plan_launch(host, launch, to_native, captures, keeper.get());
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

void summarize(const policy::Session& session, unsigned long start) {
    sys::wait_for(sys::spawn({host::own_program("overseer"),
                              {"overseer", "summary", session.id, sys::cat(start)},
                              overseer_environment(session),
                              {-1, -1, STDERR_FILENO}}));
}

// See gateway/listeners/launch_servers.cpp. An open network needs none, and a host without Slurm has no jobs.
sys::Fd listen_for_jobs(Prepared& prepared) {
    policy::Session& session = prepared.session;
    if (session.slurm_programs.empty() || prepared.plan.network.mode == policy::Network::Mode::open)
        return {};
    const bool has_v4 = std::ranges::any_of(session.launch_addresses,
                                            [](const auto& it) { return sys::ip(it.c_str()).is_v4(); });
    sys::Fd listener = sys::ip_listener(
        {sys::ip(has_v4 || session.launch_addresses.empty() ? "0.0.0.0" : "::"), 0}, SOCK_STREAM);
    session.launch_port = sys::local_endpoint(listener.get()).value_or(sys::IpEndpoint{}).port;
    session.launch_key = sys::random_token() + sys::random_token();
    return listener;
}

int run_command(policy::Launch launch, const sys::Strings& command,
                const std::vector<sandbox::Publication>& publications, mode_t umask) {
    for (const auto& [address, port] : publications)
        if (address && !address->is_loopback()) launch.published.push_back(port);
    // It comes first, so that no process of the sandbox ever has an editor's stdin and stdout.
    const EditorRelay editor(command);
    std::unique_ptr<sandbox::NativeBackend> native;
    Prepared prepared = prepare_with_keeper(launch, native);
    const sys::Fd jobs_listener = listen_for_jobs(prepared);
    const policy::Session& session = prepared.session;
    const bool has_own_network = prepared.plan.network.capture == policy::Network::Capture::own_namespace;
    if (!publications.empty() && has_own_network && !native)
        sys::fail("--publish needs the native backend where the network is isolated");
    const sys::Fd slot = take_session_slot(session.policy);
    report_all(prepared.warnings);
    say_once(session, describe_path_rules(session.policy));
    if (!publications.empty() && !has_own_network)
        report_all(
            {"--publish cannot keep this host's other users out: the sandbox shares the host's network"});

    const sys::Environment environment = sys::current_environment();
    for (const auto& name : policy::secret_variables(session.policy, environment))
        audit::keep_out_of_logs(environment.at(name));
    const bool is_quiet = session.policy.flag("sandbox_quiet");
    const unsigned long start = sys::seconds_now();
    const sandbox::Step step{sys::lookup(environment, "SLURM_JOB_ID")};
    // Closing it waits for the file server, so it stays open until the end, which has a time limit.
    sys::Fd in_use;
    const auto work = [&](const sandbox::Sandbox& sandbox) {
        in_use = mark_in_use(prepared.plan);
        take_snapshot(prepared, launch);
        if (!is_quiet)
            sys::report(banner(prepared) + (editor.is_on ? "; messages to the editor are filtered" : ""));
        sandbox::Invocation invocation = invocation_of(prepared, launch, command);
        invocation.denied_to_owner = umask & S_IRWXU;
        return sandbox.run(invocation);
    };
    const auto [status, has_records] =
        sandbox::run_sandbox({session, prepared.plan, environment, step, native.get(), report_all, command,
                              publications, jobs_listener.get()},
                             work);
    if (has_records && isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0 && !is_quiet)
        summarize(session, start);
    return status;
}

} // namespace

Prepared prepare(const host::Host& host, const policy::Launch& launch,
                 const std::optional<sandbox::Obstacle>& to_native, const policy::Captures& captures) {
    return plan_launch(host, launch, to_native, captures, nullptr);
}

void run(const policy::Launch& launch, const sys::Strings& command,
         const std::vector<sandbox::Publication>& publications, mode_t umask) {
    close_inherited();
    sys::exit_like(run_command(launch, command, publications, umask));
}

void report_all(const sys::Strings& warnings) {
    for (const auto& warning : warnings) sys::report("warning: " + warning);
}

} // namespace launcher
