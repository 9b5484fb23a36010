// The job entry: the only program that the chaperon ever has Slurm run.
//
//     entry batch WRAPPED_SCRIPT [ARGUMENT...]
//     entry step COMPONENT COMMAND [ARGUMENT...]
//
// Queued jobs hold these command lines, so they are a stored format.
#include "policy/plan/explain.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sandbox/job_entry/streams.hpp"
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
        const policy::Job job = policy::job_from_variables(given);
        const policy::Task& task = job.tasks.at(component_);
        sys::Environment environment = policy::job_environment(job, given, variables);
        if (job.login) {
            sys::Environment login = login_environment(policy::job_environment({}, given, variables));
            for (const char* name : {"PWD", "OLDPWD", "SHLVL", "_"}) login.erase(name);
            for (const auto& [name, value] : login)
                if (!job.environment.contains(name)) environment[name] = value;
        }

        open_streams(job, environment);
        sandbox::apply_task_prolog(variables, job, environment);
        sandbox::choose_temporary_directory(given, environment);
        if (sys::lookup(given, "SLURM_LOCALID") == "0") warn_of_unenforced();
        enter(task.directory, given);
        if (is_batch()) {
            command_.insert(command_.begin(),
                            inside::find(host::runtime_directory(getuid()) + "/slurm_script"));
            sys::create_file(command_[0], policy::unwrap_script(script_), 0700);
        } else if (!sys::includes(command_[0], '/')) {
            find_in_working_directory(environment);
        }
        const sys::Strings modules = sys::words(sys::lookup(environment, policy::modules_variable));
        environment.erase(policy::modules_variable);
        // In Slurm's own words and with its status, which scripts test for.
        const int code = sys::execute(sandbox::with_modules(modules, command_), environment);
        sys::report(sys::cat("execve(): ", command_[0], ": ", sys::describe_errno(code)),
                    sys::cat("slurmstepd-", sys::lookup(given, "SLURMD_NODENAME"), ": error"));
        return code;
    }

private:
    void open_streams(const policy::Job& job, const sys::Environment& environment) const {
        const sys::Fd terminal = is_batch() ? sandbox::take_log_terminal() : sys::Fd();
        try {
            sandbox::redirect_streams(job.tasks.at(component_), job, environment, is_batch());
        } catch (const sys::Error& error) {
            sandbox::send_job_failure(error.what(), terminal);
            throw;
        }
        if (is_batch()) sandbox::send_job_log(STDERR_FILENO, terminal);
    }

    // A job's other nodes have not got the directories that it has made in one node's /tmp. Slurm says this
    // then.
    void enter(const std::string& directory, const sys::Environment& given) const {
        if (chdir(directory.c_str()) == 0) return;
        if (is_batch() || errno != ENOENT || !sys::within_any(directory, {"/tmp", "/var/tmp"}))
            sys::fail_errno("cannot enter the working directory ", directory);
        sys::report(sys::cat("couldn't chdir to `", directory, "': ", sys::describe_errno(ENOENT),
                             ": going to /tmp instead"),
                    sys::cat("slurmstepd-", sys::lookup(given, "SLURMD_NODENAME"), ": error"));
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
        sys::fill_closed_stdio();
        Entry entry({argv + 1, argv + argc});
        sys::check(chdir("/"), "cannot enter /"); // a core dump must not land where the agent chose
        if (const auto variables = sandbox::take_proof()) return entry.run(*variables);
        sys::exit_like(sandbox::run_wrapped({argv + 1, argv + argc}, entry.agents_umask()));
    });
}
