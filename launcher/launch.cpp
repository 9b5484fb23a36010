#include "launcher/launch.hpp"

#include "launcher/config_files.hpp"
#include "policy/profiles.hpp"
#include "policy/this_host.hpp"
#include "sandbox/command.hpp"
#include "sandbox/creations.hpp"
#include "sandbox/supervisor.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

#include <unistd.h>

namespace launcher {
namespace {

// An inherited descriptor of a directory or a socket would be a way out.
void close_inherited() {
    sys::occupy_stdio();
    sys::close_others({});
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (S_ISDIR(sys::status_of(fd).st_mode))
            sys::fail("descriptor ", fd, " is a directory, through which the sandbox could leave");
}

std::string banner(const Prepared& prepared) {
    const size_t blocked = prepared.plan.variables.removed.size();
    return sys::cat("project ", prepared.session.project, ", home ",
                    prepared.session.policy.text("home_access"), ", native backend, ", blocked,
                    blocked == 1 ? " variable" : " variables", " blocked; the network is ",
                    prepared.plan.network.mode_name());
}

// The working directory if the sandbox has it, and otherwise the project.
std::string starting_directory(const Prepared& prepared) {
    const std::string directory = sys::read_link("/proc/self/cwd").value_or("");
    const policy::Mount* mount = prepared.plan.layout.mount_of(directory);
    return mount != nullptr && mount->shows_host() ? directory : prepared.session.project;
}

int enter_and_become(const std::string& directory, const sys::Strings& command, sys::Environment environment,
                     const sys::Strings& modules) {
    sys::check(chdir(directory.c_str()), "cannot enter ", directory);
    // A $PWD that goes through a link is kept where it still leads here.
    struct stat named{};
    struct stat here{};
    if (stat(sys::lookup(environment, "PWD").c_str(), &named) < 0 || stat(".", &here) < 0 ||
        named.st_ino != here.st_ino || named.st_dev != here.st_dev)
        environment["PWD"] = directory;
    return sandbox::become(command, environment, modules);
}

// The ways to capture the network are probed by trying them, each time with a new keeper.
Prepared prepare_with_keeper(const policy::Launch& launch, std::unique_ptr<sandbox::Keeper>& keeper) {
    for (policy::Captures captures;;) {
        keeper = std::make_unique<sandbox::Keeper>(sandbox::Keeper::Right::user_namespace);
        const policy::ThisHost host;
        Prepared prepared = prepare(host, launch, captures);
        deploy_template(host);
        if (keeper->open_network(prepared.plan.network, captures)) return prepared;
        captures.notification = seccomp::can_notify(true);
    }
}

int run_sandbox(const policy::Launch& launch, const sys::Strings& command,
                const std::vector<sandbox::Publication>& publications) {
    std::unique_ptr<sandbox::Keeper> keeper;
    Prepared prepared = prepare_with_keeper(launch, keeper);
    if (!publications.empty() && prepared.plan.network.capture != policy::Network::Capture::own_namespace)
        prepared.plan.warnings.emplace_back(
            "--publish cannot keep this host's other users out: the sandbox shares the host's network");
    const policy::Policy& policy = prepared.session.policy;
    const sandbox::Placeholders placeholders(prepared.session, prepared.plan);

    report_all(prepared.plan.warnings);

    const sys::Environment environment = sys::current_environment();
    sandbox::Supervisor supervisor(prepared.session, prepared.plan, environment,
                                   {sys::lookup(environment, "SLURM_JOB_ID")});
    const sandbox::Entrance entrance = supervisor.build(*keeper, publications);
    if (!policy.flag("sandbox_quiet")) sys::report(banner(prepared));

    const std::string directory = starting_directory(prepared);
    sys::Strings words = command;
    if (const policy::Agent* agent = policy::launched_agent(prepared.session, launch.command);
        agent != nullptr && !agent->program.empty() && !agent->arguments.empty())
        words[0] = sys::under(policy::inside::programs, agent->name);
    const auto body = [&] {
        return enter_and_become(directory, words, prepared.plan.variables.applied_to(environment),
                                policy.texts("sandbox_modules"));
    };
    const int status = sandbox::run_confined(entrance, {body, {}},
                                             [&](const auto& fds) { return supervisor.serve_until(fds); });

    report_all(supervisor.finish(*keeper));
    if (policy.flag("cleanup_materialized_blocked_files")) report_all(placeholders.remove());
    return status;
}

} // namespace

Prepared prepare(const policy::Host& host, const policy::Launch& launch, const policy::Captures& captures) {
    const policy::Installation installation = policy::this_installation();
    sys::Strings warnings;
    Prepared prepared{policy::load_session(host, installation, launch, warnings), {}};
    prepared.session.id = sys::random_token();
    policy::Needs needs;
    needs.captures = captures;
    needs.is_step = false;
    needs.terminal = sandbox::own_terminal();
    prepared.plan = policy::make_plan(prepared.session, host, installation, needs);
    prepared.plan.warnings.insert(prepared.plan.warnings.begin(), warnings.begin(), warnings.end());
    return prepared;
}

void run(const policy::Launch& launch, const sys::Strings& command,
         const std::vector<sandbox::Publication>& publications) {
    close_inherited();
    sys::exit_like(run_sandbox(launch, command, publications));
}

bool is_inside_sandbox() { return access(policy::inside::rules, F_OK) == 0; }

void report_all(const sys::Strings& warnings) {
    for (const auto& warning : warnings) sys::report("warning: " + warning);
}

} // namespace launcher
