#include "sandbox/job_entry/task_prolog.hpp"

#include "sandbox/run/prolog_run.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/spawn.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

bool is_from_slurm(const std::string& name) {
    return name.starts_with("SLURM") || sys::contains(policy::gpu_variables, name);
}

// Slurm's run of the script did not see the job's variables, so a default that it gives may have replaced the
// job's value. This restores the job's value of each such variable, before the second run.
void take_back_exports(const std::string& prolog, const policy::Job& job, sys::Environment& environment) {
    sys::Environment without = environment;
    for (const auto& [name, value] : job.environment)
        if (!is_from_slurm(name) && sys::lookup(environment, name) != value) without.erase(name);
    if (without.size() == environment.size()) return;
    for (const auto& [name, value] : run_task_prolog(prolog, without).exports)
        if (environment.contains(name) && !without.contains(name))
            environment[name] = job.environment.at(name);
}

} // namespace

void apply_task_prolog(const policy::Variables& variables, const policy::Job& job,
                       sys::Environment& environment) {
    if (variables.task_prolog.empty()) return;
    take_back_exports(variables.task_prolog, job, environment);
    const PrologAnswer answer = run_task_prolog(variables.task_prolog, environment);
    if (answer.has_failed && sys::lookup(environment, "SLURM_PROCID") == "0")
        sys::report(sys::cat("the site's TaskProlog ", variables.task_prolog,
                             " fails inside the sandbox, so variables that it unsets may still be set; "
                             "ask your admin to run `agent-sandbox verify --slurm`"));
    for (const auto& name : answer.unsets)
        if (!name.starts_with("SANDBOX_")) environment.erase(name);
    for (const auto& [name, value] : answer.exports) {
        // Other variables keep the value from Slurm's run, which may come from files that are visible only
        // outside.
        const bool was_unseen = job.environment.contains(name) || sys::contains(job.placeholders, name);
        const bool is_ours = variables.set.contains(name) && name != "PATH";
        if (was_unseen && !is_ours && !is_from_slurm(name) && name != "TMPDIR") environment[name] = value;
    }
}

int apply_own_prolog(const std::string& program, sys::Environment& environment) {
    environment["SLURM_SCRIPT_CONTEXT"] = "prolog_task";
    const auto [process, status, output] = sys::run_and_capture({.path = program,
                                                                 .arguments = {program},
                                                                 .environment = environment,
                                                                 .fds = {-1, sys::captured, sys::captured},
                                                                 .directory = "."});
    if (!WIFEXITED(status)) return 1;
    const PrologAnswer answer = read_prolog_answer(output, false);
    sys::write_all(STDOUT_FILENO, answer.printed);
    for (const auto& name : answer.unsets) environment.erase(name);
    for (const auto& [name, value] : answer.exports) environment[name] = value;
    return WEXITSTATUS(status);
}

void choose_temporary_directory(const sys::Environment& given, sys::Environment& environment) {
    const std::string sites = sys::lookup(given, "TMPDIR"); // Slurm sets /tmp if it is unset
    for (const auto& directory : {sites == "/tmp" ? "" : sites, sys::lookup(environment, "TMPDIR")}) {
        sys::error_of([&] { sys::make_directories(directory, 0700); });
        if (access(directory.c_str(), W_OK | X_OK) < 0) continue;
        environment["TMPDIR"] = directory;
        return;
    }
    environment["TMPDIR"] = inside::find("/tmp");
}

} // namespace sandbox
