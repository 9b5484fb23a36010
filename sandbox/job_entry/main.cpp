// The job entry: the only program that the chaperon ever has Slurm run.
//
//     entry batch WRAPPED_SCRIPT [ARGUMENT...]
//     entry step COMPONENT COMMAND [ARGUMENT...]
//     entry refused REASON                          the plugin runs this in place of a batch job
//
// Queued jobs hold the first two command lines, so they are a stored format.
#include "policy/plan/explain.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sandbox/job_entry/broadcast.hpp"
#include "sandbox/job_entry/streams.hpp"
#include "sandbox/job_entry/task_parent.hpp"
#include "sandbox/job_entry/task_prolog.hpp"
#include "sandbox/job_entry/wrapper.hpp"
#include "sandbox/run/command.hpp"
#include "sandbox/run/inside.hpp"
#include "sandbox/supervisor/job_log.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace {

// Runs the login shell inside, for --export=NONE and the like. Slurm would run it outside.
sys::Environment login_environment(const sys::Environment& environment) {
    const std::string shell = sys::lookup(environment, "SHELL");
    const sys::Strings words{"-" + sys::leaf(shell), "-c", "/usr/bin/env -0 >/dev/fd/3"};
    return sys::parse_environment(
        sys::run_and_capture({shell, words, environment, {-1, -1, -1, sys::captured}}).text);
}

// The submitter was told what the login node enforces, which may be more than this node can.
void warn_of_unenforced() {
    const policy::Rules rules = sandbox::rules_inside();
    for (const auto& unenforced : {rules.unenforced, rules.network.unenforced})
        if (!unenforced.empty()) sys::report("warning: " + unenforced);
}

// In Slurm's own words, which scripts look for.
void report_as_slurm(const std::string& text) {
    sys::report(text, sys::cat("slurmstepd-", sys::variable("SLURMD_NODENAME"), ": error"));
}

// The chaperon makes sbcast's messages and status of the lines that the tasks write.
int serve_sbcast(const policy::Broadcast& file, const sys::Environment& environment) {
    try {
        sandbox::receive_file(file, environment);
    } catch (const sys::Error& error) {
        sys::write_all(STDOUT_FILENO,
                       sys::cat(std::max(error.code(), 1), " ", policy::broadcast_error, "(",
                                sys::variable("SLURMD_NODENAME"), "): ",
                                error.code() == 0 ? error.what() : sys::describe_errno(error.code()), "\n"));
    }
    // If a step ends while srun is still sending its stdin, srun's connection may be reset. srun then kills
    // the tasks on the other nodes, and what this one has printed may be lost.
    while (!sys::read_some(STDIN_FILENO).empty()) {
    }
    return 0;
}

class Entry {
public:
    explicit Entry(const sys::Strings& arguments) {
        if (arguments.size() < 2 ||
            (arguments[0] != "batch" && (arguments[0] != "step" || arguments.size() < 3)))
            sys::fail("the job entry is for the chaperon's use only");
        command_.assign(arguments.begin() + 2, arguments.end());
        if (arguments[0] == "batch")
            script_ = sys::read_file(arguments[1]);
        else
            component_ = sys::to_number(arguments[1]).value_or(0);
    }

    [[nodiscard]] bool is_batch() const { return !script_.empty(); }
    [[nodiscard]] mode_t agents_umask() const { return umask_; }

    // Inside the sandbox. Only here is anything of the agent's looked at.
    int run(const policy::Variables& variables) {
        umask(umask_);
        sys::Environment given = sys::current_environment();
        given.erase("PWD"); // it names the directory that Slurm was given
        const policy::Job job = open_streams(given, variables);
        const policy::Task& task = job.tasks.at(component_);
        sys::Environment environment = policy::job_environment(job, given, variables);
        if (job.login) {
            sys::Environment login = login_environment(policy::job_environment({}, given, variables));
            for (const char* name : {"PWD", "OLDPWD", "SHLVL", "_"}) login.erase(name);
            for (const auto& [name, value] : login)
                if (!job.environment.contains(name)) environment[name] = value;
        }

        sandbox::apply_task_prolog(variables, job, environment);
        sandbox::choose_temporary_directory(given, environment);
        if (sys::lookup(given, "SLURM_LOCALID") == "0") warn_of_unenforced();
        enter(task.directory);
        if (!task.broadcast.destination.empty()) {
            if (task.broadcast.source.empty()) return serve_sbcast(task.broadcast, environment);
            command_[0] = sandbox::fetch_program(task.broadcast, environment);
        }
        sandbox::stay_with_task(task, environment);
        if (const int code = task.prolog.empty() ? 0 : sandbox::apply_own_prolog(task.prolog, environment)) {
            report_as_slurm(sys::cat("--task-prolog failed status=", code));
            return code;
        }
        if (is_batch()) {
            command_.insert(command_.begin(),
                            inside::find(host::runtime_directory(getuid()) + "/slurm_script"));
            sys::create_file(command_[0], policy::unwrap_script(script_), 0700);
        } else if (!sys::includes(command_[0], '/')) {
            find_in_working_directory(environment);
        }
        const sys::Strings modules = sys::words(sys::lookup(environment, policy::modules_variable));
        environment.erase(policy::modules_variable);
        const int code = sys::execute(sandbox::with_modules(modules, command_), environment);
        report_as_slurm(sys::cat("execve(): ", command_[0], ": ", sys::describe_errno(code)));
        return code;
    }

private:
    // This comes first, so that the log has all later errors. Returns the job's description.
    [[nodiscard]] policy::Job open_streams(const sys::Environment& given,
                                           const policy::Variables& variables) const try {
        const auto slurms = is_batch() ? sandbox::take_slurm_streams() : sandbox::SlurmStreams{};
        policy::Job job = policy::job_from_variables(given);
        sandbox::redirect_streams(job.tasks.at(component_), job,
                                  policy::job_environment(job, given, variables), is_batch());
        if (is_batch()) sandbox::send_job_log(slurms);
        return job;
    } catch (const std::exception& error) {
        if (is_batch()) sandbox::send_job_failure(error.what());
        throw;
    }

    // A job's other nodes have not got the directories that it has made in one node's /tmp. Slurm says this
    // then.
    void enter(const std::string& directory) const {
        if (chdir(directory.c_str()) == 0) return;
        if (is_batch() || errno != ENOENT || !sys::within_any(directory, {"/tmp", "/var/tmp"}))
            sys::fail_errno("cannot enter the working directory ", directory);
        report_as_slurm(sys::cat("couldn't chdir to `", directory, "': ", sys::describe_errno(ENOENT),
                                 ": going to /tmp instead"));
        sys::check(chdir(inside::find("/tmp").c_str()), "cannot enter /tmp");
    }

    // srun looks there when PATH has no such program.
    void find_in_working_directory(const sys::Environment& environment) {
        const auto has_it = [&](const std::string& directory) {
            return access(sys::cat(directory, "/", command_[0]).c_str(), X_OK) == 0;
        };
        if (std::ranges::none_of(sys::split(sys::lookup(environment, "PATH"), ':'), has_it) && has_it("."))
            command_[0] = sys::cat(sys::current_directory(), "/", command_[0]);
    }

    sys::Strings command_;
    std::string script_;
    size_t component_ = 0;
    mode_t umask_ = sys::allow_owner_in_umask(); // the agent's
};

} // namespace

int main(int argc, char** argv) {
    return sys::guarded([&] {
        const std::string_view verb = argc > 2 ? argv[1] : "";
        if (verb == "batch") sandbox::defer_cancellation();
        sys::fill_closed_stdio();
        sys::check(chdir("/"), "cannot enter /"); // a core dump must not land where the agent chose
        if (verb == "refused") {
            sandbox::report_unstarted(argv[2]);
            return sys::failure_status;
        }
        Entry entry({argv + 1, argv + argc});
        if (const auto variables = sandbox::take_proof()) return entry.run(*variables);
        sys::exit_like(sandbox::run_wrapped({argv + 1, argv + argc}, entry.agents_umask()));
    });
}
