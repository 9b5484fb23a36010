// What a hand-typed sbatch, srun or salloc becomes when its job is to be confined. The plugin runs:
//
//     submit option|variable|site PROJECT CLIENTS_DIRECTORY COMMAND [ARGUMENT...]
//     submit reads-stdin sbatch [ARGUMENT...]     only exits 0 if sbatch would take its script from there
//
// The first word says what has asked for the sandbox. This is a launch with no sandbox on this host: a child
// serves the one request as a chaperon would, and the process itself is the stub.
#include "audit/log.hpp"
#include "audit/redaction.hpp"
#include "chaperon/commands/submission.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/server/request.hpp"
#include "chaperon/stub/stub.hpp"
#include "host/this_host.hpp"
#include "policy/config/config.hpp"
#include "policy/config/credentials.hpp"
#include "policy/plan/agent_places.hpp"
#include "policy/wire/job.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/spawn.hpp"

#include <unistd.h>

namespace chaperon {
namespace {

// salloc's command has the allocation's session in this.
constexpr const char* session_variable = "AGENT_SANDBOX_SESSION";

struct Invocation {
    std::string reason, project, clients;
    Request request;
};

// The options of all components, up to the first command or script. WORDS keeps the rest.
Options typed_options(const std::string& command, sys::Strings& words, const host::Host& host) {
    const auto admin = policy::load_admin_policy(host);
    Options typed(command, admin ? admin->texts("slurm_site_options") : sys::Strings{}, true);
    do words = typed.parse(words);
    while (take_separator(words));
    return typed;
}

bool reads_stdin(sys::Strings words) try {
    const Options typed = typed_options("sbatch", words, host::ThisHost());
    return words.empty() && !typed.has("wrap") && !typed.has("external") && !typed.has("autocomplete");
} catch (const std::exception&) {
    return false; // sbatch itself will say what is wrong, or print its help
}

// A script's directive counts only if nothing else has asked for the sandbox, since an agent may have written
// it.
policy::Launch choose_project(const Invocation& invocation, const host::Host& host) {
    sys::Strings words = invocation.request.arguments;
    const Options typed = typed_options(invocation.request.command, words, host);
    std::string project = invocation.project;
    if (invocation.reason == "site") project = typed.value("chdir").value_or("");
    // A step keeps its allocation's project, wherever it is typed.
    const bool inherits = invocation.reason == "variable" && host.environment.contains(session_variable);
    if (typed.has("agent-sandbox")) project = typed.value("agent-sandbox").value_or(inherits ? project : "");
    return {.project = project.starts_with('/') ? project : sys::under(sys::shell_directory(), project),
            .is_named = !project.empty() && (invocation.reason != "site" || typed.has("agent-sandbox"))};
}

policy::Session load_session(const Invocation& invocation, const host::Host& host, sys::Strings& warnings) {
    const policy::Launch launch = choose_project(invocation, host);
    policy::Session session = policy::load_session(host, host::this_installation(), launch, warnings);
    policy::check_way_to_project(session, host, launch.project);
    session.slurm_programs = policy::find_slurm_programs(host, invocation.clients);
    session.id = sys::lookup(host.environment, session_variable);
    if (session.id.empty() || !sys::is_made_of(session.id)) session.id = sys::random_token();
    return session;
}

// Filters the request's environment as a launch would.
policy::ChaperonConfig prepare(Invocation& invocation) {
    const host::ThisHost host;
    sys::Strings warnings;
    const policy::Session session = load_session(invocation, host, warnings);
    const policy::Plan plan = policy::make_plan(session, host, host::this_installation());
    sys::append(warnings, plan.warnings);
    for (const auto& warning : warnings) sys::report("warning: " + warning);
    for (const auto& name : policy::secret_variables(session.policy, host.environment))
        audit::keep_out_of_logs(host.environment.at(name));
    invocation.request.environment = plan.variables.applied_to(host.environment);

    policy::ChaperonConfig config{session, plan.layout, "", policy::site_variables(host.environment)};
    config.secrets = policy::secrets_in(host.environment, session.policy);
    // For --x11, and for the plugins that forward Kerberos tickets.
    for (const char* name : {"DISPLAY", "XAUTHORITY", "KRB5CCNAME"})
        if (host.environment.contains(name)) config.site_variables[name] = host.environment.at(name);
    return config;
}

void confine_what_salloc_submits(const policy::Session& session) {
    sys::report("warning: salloc's own shell runs outside the sandbox; the steps that it starts with srun "
                "are confined");
    for (const char* command : {"sbatch", "srun", "salloc"})
        unsetenv(policy::option_variable(command).c_str());
    sys::check(setenv(policy::option_variable("slurm").c_str(), session.project.c_str(), 1),
               "cannot set a variable");
    sys::check(setenv(session_variable, session.id.c_str(), 1), "cannot set a variable");
}

int serve_request(policy::ChaperonConfig config, int socket) {
    setsid(); // the terminal's signals are for the stub to pass on
    sys::allow_owner_in_umask();
    (void)std::signal(SIGPIPE, SIG_IGN);
    Context context = context_for(std::move(config));
    context.by_hand = true;
    audit::open_log_when_needed(context.session, "chaperon");
    serve(context, socket);
    return 0;
}

[[noreturn]] void submit(Invocation invocation) {
    const std::string command = invocation.request.command;
    policy::ChaperonConfig config;
    try {
        config = prepare(invocation);
    } catch (const HelpWanted& help) {
        invocation.request.environment[policy::client_variable] = "1";
        errno = sys::execute({sys::under(invocation.clients, command), help.what()},
                             invocation.request.environment);
        sys::fail_errno("cannot run ", command);
    }
    sys::Child server = sys::fork_connected([&](int socket) { return serve_request(config, socket); });
    if (command == "salloc") confine_what_salloc_submits(config.session);
    run_stub(std::move(server.socket), invocation.request);
}

} // namespace
} // namespace chaperon

int main(int argc, char** argv) try {
    if (argc > 2 && argv[1] == std::string_view("reads-stdin"))
        return chaperon::reads_stdin({argv + 3, argv + argc}) ? 0 : 1;
    constexpr int first_argument = 5;
    if (argc < first_argument) sys::fail("this program is for agent_sandbox.so's use only");
    sys::fill_closed_stdio();
    const sigset_t none = sys::signal_set({}); // srun has blocked some
    sigprocmask(SIG_SETMASK, &none, nullptr);
    chaperon::submit({argv[1], argv[2], argv[3],
                      chaperon::describe_request(argv[4], {argv + first_argument, argv + argc})});
} catch (const chaperon::SlurmError& error) {
    (void)std::fputs(error.what(), stderr);
    return error.status;
} catch (const std::exception& error) {
    sys::report(error.what());
    return 1;
}
