#include "sandbox/task_prolog.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <csignal>

#include <unistd.h>

namespace sandbox {
namespace {

// None stands for "unset".
using Changes = std::map<std::string, std::optional<std::string>>;

// If it fails in here, what Slurm's own run has changed stands.
Changes ask(const std::string& prolog, sys::Environment environment) try {
    environment["SLURM_SCRIPT_CONTEXT"] = "prolog_task";
    const sys::Fd output = sys::memory_file("prolog", "");
    const pid_t process = sys::spawn({prolog, {prolog}, environment, {-1, output.get(), -1}});
    const int status = sys::wait_for(process);
    killpg(process, SIGKILL); // what it starts in the background is running already
    Changes changes;
    for (const auto& line : status == 0 ? sys::lines(sys::content_of(output)) : sys::Strings{}) {
        const size_t equals = line.find('=');
        const sys::Strings words = sys::words(std::string_view(line).substr(0, equals));
        if (words.size() != 2) continue;
        if (words[0] == "export" && equals != std::string::npos) changes[words[1]] = line.substr(equals + 1);
        if (words[0] == "unset") changes[words[1]] = std::nullopt;
    }
    return changes;
} catch (const sys::Error&) {
    return {};
}

bool is_slurms(const std::string& name) {
    return name.starts_with("SLURM") || sys::contains(policy::gpu_variables, name);
}

// Where the entry's value has replaced the job's, a script that gives defaults has done so only for want of
// one.
void take_back_exports(const std::string& prolog, const policy::Job& job, sys::Environment& environment) {
    sys::Environment without = environment;
    for (const auto& [name, value] : job.environment)
        if (!is_slurms(name) && sys::lookup(environment, name) != value) without.erase(name);
    if (without.size() == environment.size()) return;
    for (const auto& [name, value] : ask(prolog, without))
        if (value && environment.contains(name) && !without.contains(name))
            environment[name] = job.environment.at(name);
}

} // namespace

void apply_task_prolog(const policy::Variables& variables, const policy::Job& job,
                       sys::Environment& environment) {
    if (variables.task_prolog.empty()) return;
    take_back_exports(variables.task_prolog, job, environment);
    for (const auto& [name, value] : ask(variables.task_prolog, environment)) {
        // Slurm's run has exported the rest, perhaps from what can be seen only outside.
        const bool was_unseen = job.environment.contains(name) || sys::contains(job.placeholders, name);
        const bool is_ours = variables.set.contains(name) && name != "PATH";
        if (!value && !name.starts_with("SANDBOX_")) environment.erase(name);
        if (value && was_unseen && !is_ours && !is_slurms(name) && name != "TMPDIR")
            environment[name] = *value;
    }
}

void choose_temporary_directory(const sys::Environment& given, sys::Environment& environment) {
    const std::string sites = sys::lookup(given, "TMPDIR"); // Slurm gives /tmp for want of one
    for (const auto& directory : {sites == "/tmp" ? "" : sites, sys::lookup(environment, "TMPDIR")}) {
        if (directory.empty()) continue;
        try {
            sys::make_directories(directory, 0700);
        } catch (const sys::Error&) {
            continue;
        }
        if (access(directory.c_str(), W_OK | X_OK) < 0) continue;
        environment["TMPDIR"] = directory;
        return;
    }
    environment["TMPDIR"] = policy::inside::find("/tmp");
}

} // namespace sandbox
