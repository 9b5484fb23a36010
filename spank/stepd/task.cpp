#include "spank/stepd/task.hpp"

#include "build_config.hpp"
#include "policy/wire/job.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/run/inside.hpp"
#include "sandbox/supervisor/job_log.hpp"
#include "spank/stepd/fork_hooks.hpp"
#include "spank/stepd/step_facts.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/spawn.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace spank {
namespace {

// Joins only a namespace that the node's user namespace owns. The supervisor runs as the user, who could send
// one of their own with any mounts in it.
void join(const sys::Fd& target, int type) {
    const sys::Fd owner(ioctl(target.get(), NS_GET_USERNS));
    if (!sys::is_same_file(owner.get(), "/proc/self/ns/user"))
        sys::fail("the sandbox's namespaces belong to another user namespace than the task");
    sys::check(setns(target.get(), type), "cannot enter the sandbox's namespaces");
}

void apply_variables(spank_t handle, const policy::Variables& variables) {
    for (const auto& name : variables.removed)
        if (spank_unsetenv(handle, name.c_str()) != ESPANK_SUCCESS) sys::fail("cannot remove $", name);
    for (const auto& [name, value] : variables.set)
        if (spank_setenv(handle, name.c_str(), value.c_str(), 1) != ESPANK_SUCCESS)
            sys::fail("cannot set $", name);
}

void enter_namespaces(const std::vector<sys::Fd>& namespaces) {
    if (!sys::is_same_file("/proc/self/ns/pid", namespaces[sandbox::pid_namespace].get()))
        sys::fail("the task was not born in its sandbox's PID namespace");
    sys::use_capabilities_to_enter();
    join(namespaces[sandbox::ipc_namespace], CLONE_NEWIPC);
    join(namespaces[sandbox::mount_namespace], CLONE_NEWNS);
    sys::drop_capabilities();
}

// The id of the first mount that the process sees, which no other mount namespace has. Anyone can read it.
std::string first_mount_of(const std::string& process) {
    const sys::Fd table(open(sys::cat("/proc/", process, "/mountinfo").c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 16> start{};
    return read(table.get(), start.data(), start.size() - 1) > 0
               ? std::string(sys::leading_digits(start.data()))
               : "";
}

// A process that another plugin has started for a task is in the sandbox's PID namespace, but has the host's
// files. If it runs as the user, the sandbox could take it over.
void check_other_processes() {
    const std::string own = first_mount_of("self");
    for (const auto& process : sys::list_directory("/proc")) {
        const auto id = sys::to_number(process);
        if (!id || kill(static_cast<pid_t>(*id), 0) < 0) continue;
        if (const std::string mount = first_mount_of(process); !mount.empty() && mount != own)
            sys::fail(
                "another Slurm plugin has left a process among the tasks that is outside their sandbox; "
                "submit without that plugin's options, or tell the admin");
    }
}

} // namespace

void confine_task(spank_t handle, const StepRequest& request, const StepReply& reply,
                  std::vector<sys::Fd> namespaces) {
    if (!request.script.empty() && policy::is_from_chaperon(request.environment))
        sandbox::defer_cancellation();
    if (namespaces.size() != sandbox::namespace_count) sys::fail(reply.error);
    enter_namespaces(namespaces);
    namespaces.clear();
    await_other_tasks(all_entered);
    if (!reply.is_visit) check_other_processes(); // no other plugin has run in a visitor
    await_other_tasks(all_checked);
    sandbox::confine(reply.confinement);
    if (policy::is_from_chaperon(request.environment)) { // the task is the job entry, which does the rest
        if (reply.is_visit && item_of<int>(handle, S_TASK_ID) == 0)
            for (const auto& notice : reply.warnings) sys::report(notice);
        sandbox::leave_proof(reply.confinement.variables);
        return;
    }
    if (chdir(request.directory.c_str()) < 0)
        sys::fail("the job's working directory is not in the sandbox; work in the project, or name the "
                  "project with --agent-sandbox=DIR");
    apply_variables(handle, reply.confinement.variables);
    if (item_of(handle, S_TASK_GLOBAL_ID) == 0)
        for (const auto& warning : reply.warnings) sys::report("warning: " + warning);
}

void report_refusal(spank_t handle, const std::string& reason, bool has_sandbox) {
    const sys::Environment environment = environment_of(handle);
    if (!is_batch(handle) || !policy::is_from_chaperon(environment)) return;
    // A process in the sandbox's PID namespace must run no program with the host's files.
    if (has_sandbox) {
        sandbox::send_job_failure(reason);
        return;
    }
    // Any job can claim to be a chaperon's, so the entry gets none of its other variables, such as
    // LD_PRELOAD.
    sys::Environment variables{{"SLURM_JOB_ID", sys::cat(item_of(handle, S_JOB_ID))},
                               {policy::ticket_variable, sys::lookup(environment, policy::ticket_variable)}};
    if (const char* conf = getenv("SLURM_CONF")) variables["SLURM_CONF"] = conf;
    sys::drop_capabilities();
    sys::execute({sys::cat(build::installed_programs, "/entry"), "refused", reason}, variables);
}

} // namespace spank
