#include "spank/step_user/supervision.hpp"

#include "host/this_host.hpp"
#include "policy/config/config.hpp"
#include "policy/plan/agent_places.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sandbox/backends/temporary_directory.hpp"
#include "sandbox/capture/foreign_namespaces.hpp"
#include "sandbox/confine/landlock.hpp"
#include "sandbox/granter/visits.hpp"
#include "sandbox/run/prolog_run.hpp"
#include "sandbox/supervisor/egress.hpp"
#include "sandbox/supervisor/job_failure.hpp"
#include "sandbox/supervisor/lifecycle.hpp"
#include "slurm/site.hpp"
#include "spank/step_user/log_view.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/privilege.hpp"
#include "sys/socket.hpp"

#include <unistd.h>

namespace spank {
namespace {

class Supervision {
public:
    // The job's scratch directory is the working directory. What an earlier step has made there is used even
    // if the disk is full by now.
    Supervision(int monitor, bool was_given_scratch)
        : monitor_(monitor),
          has_scratch_(was_given_scratch && (sandbox::has_room(".") || !sys::list_directory(".").empty())),
          lacks_room_(was_given_scratch && !has_scratch_) {}

    void guard_logs(const LogView& view) {
        request_ = sys::receive<StepRequest>(supervisor_socket, "slurmstepd");
        try {
            const host::ThisHost host(request_.environment, refuse_step);
            load_session(host);
            // Slurm would look for the job's container while it is in the view, which lacks it.
            if (const auto site = slurm::inspect_site(host); site.contains_spank && site.has_containers)
                unguarded_ = "this site has contain_spank and job containers";
            else
                guarded_ = policy::writable_directories(*session_, host);
        } catch (const sys::Error&) {
            session_.reset(); // make_plan fails in the same way later, and a task then prints the error
        }
        unguarded_ += view.make(guarded_);
    }

    void serve(sandbox::NativeBackend& keeper, std::unique_ptr<sandbox::AutomountRelay> automounts,
               sandbox::Grafter grafter) {
        const auto message = sys::receive_message(supervisor_socket);
        if (!message) {
            record_early_exit();
            return;
        }
        request_ = sys::decode<StepRequest>(message->bytes);
        if (!unguarded_.empty()) sys::fail(unguarded_reason());
        const bool batch = !request_.script.empty();
        const policy::Plan plan = make_plan();
        // Whoever made a ticket has seen the other warnings at the submission.
        sys::Strings warnings = request_.ticket.empty() ? plan.warnings : sys::Strings{};
        if (!request_.ticket.empty() && !plan.network.unenforced.empty())
            warnings = {plan.network.unenforced};
        sys::append(warnings, warnings_);

        const sandbox::Step step{request_.job, true, batch && policy::is_from_chaperon(request_.environment),
                                 request_.one_task, policy::node_list_of(request_.environment, batch)};
        const auto work = [&](const sandbox::Sandbox& sandbox) {
            reply(sandbox.join_info, warnings);
            try {
                sandbox.serve_until({supervisor_socket});
            } catch (const std::exception&) {
                _exit(
                    EXIT_FAILURE); // unwinding would end the keeper, while tasks may yet be forked beside it
            }
            return 0;
        };
        sandbox::Setup setup{*session_, plan, request_.environment, step, &keeper};
        setup.warn = [&](const sys::Strings& more) { sys::append(warnings, more); };
        setup.automounts = std::move(automounts);
        setup.grafter = std::move(grafter);
        setup.egress = std::move(egress_);
        setup.fabric = request_.fabric;
        sandbox::run_sandbox(std::move(setup), work);
    }

private:
    // A visitor has the other step's namespaces and broker. Its own sandbox stays empty, and serves its
    // network.
    void reply(const sandbox::JoinInfo& own, const sys::Strings& warnings) const {
        const std::string wanted = sys::lookup(request_.environment, policy::visit_variable);
        std::optional<sandbox::Visited> visited;
        if (!wanted.empty() && request_.has_other_task_hooks)
            sys::fail("a step cannot look into its job here, since another Slurm plugin runs code in each "
                      "task; set ",
                      policy::visit_variable, "=none to give it a sandbox of its own");
        if (!wanted.empty() && has_scratch_ && request_.script.empty())
            visited = sandbox::find_step(".", *session_, wanted);
        const sandbox::JoinInfo& chosen = visited ? visited->join_info : own;
        StepReply answer{"", chosen.confinement, warnings, visited.has_value()};
        answer.confinement.variables = own.confinement.variables;
        if (visited) answer.warnings = sys::lines(visited->notice);
        sys::send(supervisor_socket, answer, sys::numbers_of(chosen.namespaces));
    }

    void load_session(const host::Host& host) {
        warnings_.clear();
        if (!request_.ticket.empty()) {
            if (!session_)
                session_ = std::make_unique<policy::Session>(policy::redeem_ticket(request_.ticket, host));
            mailbox::apply_later_denials(*session_);
            return;
        }
        session_ = std::make_unique<policy::Session>(policy::load_session(
            host, host::this_installation(), {.project = request_.directory, .is_named = false}, warnings_));
        session_->id = sys::random_token();
    }

    policy::Plan make_plan() {
        const host::ThisHost host(request_.environment, refuse_step);
        load_session(host);
        if (const std::string way = sys::lookup(request_.environment, "PWD");
            request_.ticket.empty() && sys::within(host.resolve(way).path, session_->project))
            policy::check_way_to_project(*session_, host, way);
        policy::PlanInputs inputs{request_.terminal, {}, {}, sys::cat(request_.job, ".", request_.step)};
        // MPI needs the host's network.
        inputs.captures = {false, false, seccomp::can_notify(seccomp::Tracer::stranger), true};
        inputs.landlock_version = sandbox::landlock_version();
        inputs.one_task = request_.one_task;
        inputs.slurm_ports = request_.slurm_ports;
        inputs.shared_scratch = has_scratch_;
        inputs.lacks_room = lacks_room_ || request_.lacks_room;
        inputs.site_variables = ask_task_prolog(host);
        if (!request_.script.empty()) inputs.readable.push_back(request_.script);
        if (policy::is_from_chaperon(request_.environment)) inputs.readable.push_back(session_->entry);
        inputs.is_under_plugin = true;
        inputs.may_join_namespaces = !request_.has_other_task_hooks && !sandbox::can_list_mount_namespaces();
        policy::Plan plan = policy::make_plan(*session_, host, host::this_installation(), inputs);
        // The root monitor has been loading the BPF programs meanwhile.
        egress_ = sandbox::receive_egress_sockets(monitor_);
        if (egress_.requests) return plan;
        inputs.captures.cgroup = false;
        return policy::make_plan(*session_, host, host::this_installation(), inputs);
    }

    // Slurm runs the site's TaskProlog inside, which is too late to mount a directory that it names. So one
    // that may name one runs here first, as the user, with no variable that a job could have chosen.
    [[nodiscard]] sys::Environment ask_task_prolog(const host::Host& host) const {
        const std::string prolog = slurm::inspect_site(host, session_->slurm_programs).task_prolog;
        const std::string text = prolog.empty() ? "" : sys::read_if_able(prolog);
        if (std::ranges::none_of(session_->policy.texts("node_scratch"),
                                 [&](const auto& name) { return sys::includes(text, name); }))
            return {};
        const sys::Account& user = host.account;
        sys::Environment environment{{"PATH", host::default_path},
                                     {"HOME", user.home},
                                     {"USER", user.name},
                                     {"LOGNAME", user.name},
                                     {"SLURM_JOB_USER", user.name},
                                     {"SLURM_JOB_UID", sys::cat(user.uid)},
                                     {"SLURM_JOB_ID", request_.job},
                                     {"SLURM_JOBID", request_.job},
                                     {"SLURM_PROCID", "0"},
                                     {"SLURM_LOCALID", "0"}};
        for (const char* name : {"SLURM_CONF", "SLURMD_NODENAME"})
            if (host.environment.contains(name)) environment[name] = host.environment.at(name);
        return sandbox::run_task_prolog(prolog, environment).exports;
    }

    [[nodiscard]] std::string unguarded_reason() const {
        return sys::cat("this node cannot keep Slurm from following links at the paths of logs: ", unguarded_,
                        "; submit the job with --agent-sandbox");
    }

    // Slurm tells the submitter nothing when it cannot open a log, so this reports the likely reason.
    void record_early_exit() const {
        if (!session_ || guarded_.empty() || request_.script.empty()) return;
        std::string reason = sys::cat("Slurm may have been unable to open its output, error or input file: "
                                      "for a confined job it follows no link in ",
                                      sys::join(guarded_, ", "), "; remove the link, or name its target");
        if (!unguarded_.empty()) reason = unguarded_reason();
        sandbox::report_job_failure(*session_, request_.environment, request_.job, reason);
    }

    int monitor_;
    bool has_scratch_, lacks_room_;
    sandbox::EgressSockets egress_;
    StepRequest request_;
    std::unique_ptr<policy::Session> session_;
    sys::Strings guarded_, warnings_;
    std::string unguarded_; // why
};

} // namespace

// Only the keeper, the automount relay, the grafter and the view's maker retain the right to mount.
int supervise_step(const MonitorRequest& request, int monitor, int tasks_forked) try {
    std::optional<LogView> view;
    if (request.wants_view) view.emplace();
    close(view_socket);
    sandbox::NativeBackend keeper(sandbox::NativeBackend::Privilege::capability, tasks_forked);
    auto automounts =
        sandbox::AutomountRelay::may_be_needed() ? std::make_unique<sandbox::AutomountRelay>() : nullptr;
    sandbox::Grafter grafter = sandbox::Grafter::retaining_capability();
    sys::drop_capabilities();

    Supervision supervision(monitor, !request.scratch.empty());
    if (view) supervision.guard_logs(*view);
    supervision.serve(keeper, std::move(automounts), std::move(grafter));
    return 0;
} catch (const std::exception& error) {
    return refuse_step(error.what());
}

} // namespace spank
