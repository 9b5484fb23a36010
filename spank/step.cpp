// The program that the plugin runs to do its work. See protocol.hpp.
#include "policy/config.hpp"
#include "policy/credentials.hpp"
#include "policy/plan.hpp"
#include "policy/this_host.hpp"
#include "policy/ticket.hpp"
#include "spank/warden.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

#include <unistd.h>

namespace {

void answer(const std::string& ticket, const policy::Session& session, const policy::Host& host) {
    for (const auto& warning : policy::warnings_for_jobs(session.policy)) sys::report("warning: " + warning);
    sys::write_all(
        STDOUT_FILENO,
        sys::cat(ticket, "\n", sys::join(policy::secret_variables(session.policy, host.environment), " ")));
}

// Plans too, so that what would fail the job is said now.
int print_ticket(const std::string& project) {
    const policy::ThisHost host;
    const policy::Installation installation = policy::this_installation();
    sys::Strings warnings;
    policy::Session session = policy::load_session(host, installation, {project, "", {}}, warnings);
    session.id = sys::random_token();
    sys::append(warnings, policy::make_plan(session, host, installation).warnings);
    if (!session.policy.list("sandbox_modules").empty())
        warnings.emplace_back(
            "sandbox_modules are not loaded for a job that is submitted by hand; load them in its script");
    for (const auto& warning : warnings) sys::report("warning: " + warning);
    answer(policy::issue_ticket(session), session, host);
    return 0;
}

// The project is not known yet, since no plugin is told of --chdir. The job's log gets the warnings.
int check_config() {
    sys::Strings warnings;
    const policy::ThisHost host;
    answer(
        "",
        policy::load_session(host, policy::this_installation(), {sys::current_directory(), "", {}}, warnings),
        host);
    return 0;
}

// Slurm signals a step's processes by descent, and ours must outlast them.
int detach_warden() {
    const sigset_t all = sys::relayed_signals();
    sigprocmask(SIG_BLOCK, &all, nullptr);
    sys::fork_child(spank::be_warden);
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    return sys::guarded([&] {
        const sys::Strings arguments(argv + 1, argv + argc);
        if (arguments.size() == 2 && arguments[0] == "ticket") return print_ticket(arguments[1]);
        if (arguments == sys::Strings{"check"}) return check_config();
        if (arguments == sys::Strings{"supervise"}) return detach_warden();
        sys::fail("this program is for agent_sandbox.so's use only");
    });
}
