// The program that the plugin runs to do its work. See protocol.hpp.
#include "policy/config.hpp"
#include "policy/job.hpp"
#include "policy/slurm_site.hpp"
#include "policy/this_host.hpp"
#include "policy/ticket.hpp"
#include "sandbox/creations.hpp"
#include "sandbox/supervisor.hpp"
#include "spank/protocol.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <unistd.h>

namespace spank {
namespace {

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
    sys::write_all(STDOUT_FILENO, policy::issue_ticket(session));
    return 0;
}

void refuse(const std::string& error) { sys::send(shim_socket, StepReply{error, {}, false, {}}); }

bool is_from_chaperon(const StepRequest& request) {
    return request.environment.contains(sys::cat(policy::job_variable, 0));
}

std::pair<policy::Session, policy::Plan> plan_step(const StepRequest& request) {
    const policy::ThisHost host(request.environment, refuse);
    policy::Session session =
        policy::redeem_ticket(sys::lookup(host.environment, policy::ticket_variable), host);
    policy::Needs needs{
        request.terminal,
        {},
        {sys::cat(policy::inspect_slurm_site(host).spool, "/pmix.", request.job, ".", request.step)},
        true};
    needs.captures = {false, false, seccomp::can_notify(false)}; // MPI needs the host's network
    if (!request.script.empty()) needs.readable.push_back(request.script);
    if (is_from_chaperon(request)) needs.readable.push_back(session.entry);
    policy::Plan plan = policy::make_plan(session, host, policy::this_installation(), needs);
    return {std::move(session), std::move(plan)};
}

void supervise(sandbox::Keeper& keeper) {
    const auto request = sys::receive<StepRequest>(shim_socket, "slurmstepd");
    auto [session, plan] = plan_step(request);
    // The submitter has seen the others.
    std::erase_if(plan.warnings,
                  [&shortfall = plan.network.shortfall](const auto& text) { return text != shortfall; });
    const sandbox::Placeholders placeholders(session, plan);
    sandbox::Supervisor supervisor(
        session, plan, request.environment,
        {request.job, true, is_from_chaperon(request) && !request.script.empty(), request.one_task});
    const sandbox::Entrance entrance = supervisor.build(keeper);
    sys::send(shim_socket, StepReply{"", entrance.confinement, is_from_chaperon(request), plan.warnings},
              sys::numbers_of(entrance.namespaces));
    supervisor.serve_until({shim_socket});
}

// Only the keeper retains the right to mount, and it has shed root before anything of the user's is read.
int serve_step(const sys::Strings& numbers) {
    try {
        std::vector<gid_t> ids;
        for (const auto& number : numbers) ids.push_back(static_cast<gid_t>(std::stoul(number)));
        sys::become_user_who_mounts(ids.at(0), ids.at(1), {ids.begin() + 2, ids.end()});
        sandbox::Keeper keeper(sandbox::Keeper::Right::capability);
        sys::drop_capabilities();
        supervise(keeper);
    } catch (const std::exception& error) {
        refuse(error.what());
    }
    return 0;
}

// Slurm signals a step's processes by descent, and the supervisor must outlast them to copy its last words.
int detach(const sys::Strings& numbers) {
    const sigset_t all = sys::relayed_signals();
    sigprocmask(SIG_BLOCK, &all, nullptr);
    sys::fork_child([&] { return serve_step(numbers); });
    return 0;
}

} // namespace
} // namespace spank

int main(int argc, char** argv) {
    return sys::guarded([&] {
        const sys::Strings arguments(argv + 1, argv + argc);
        if (arguments.size() == 2 && arguments[0] == "ticket") return spank::print_ticket(arguments[1]);
        if (arguments.size() >= 3 && arguments[0] == "supervise")
            return spank::detach({arguments.begin() + 1, arguments.end()});
        sys::fail("this program is for agent_sandbox.so's use only");
    });
}
