#include "spank/task.hpp"

#include "policy/job.hpp"
#include "sandbox/keeper.hpp"
#include "spank/step_facts.hpp"
#include "sys/file.hpp"
#include "sys/record.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

namespace spank {
namespace {

std::pair<dev_t, ino_t> identity_of(const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? std::pair(status.st_dev, status.st_ino)
                                            : std::pair<dev_t, ino_t>{};
}

Whereabouts whereabouts() {
    Whereabouts found{identity_of("/")};
    for (const char* name : {"user", "mnt", "ipc", "pid_for_children", "net"})
        found.push_back(identity_of(sys::cat("/proc/self/ns/", name)));
    return found;
}

// The supervisor runs as the user, who could fill a namespace of their own with anything.
void join(const sys::Fd& target, int type) {
    const sys::Fd owner(ioctl(target.get(), NS_GET_USERNS));
    if (!owner || identity_of(sys::fd_path(owner.get())) != identity_of("/proc/self/ns/user"))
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

} // namespace

Whereabouts enter_namespaces(const std::vector<sys::Fd>& namespaces) {
    if (identity_of("/proc/self/ns/pid") !=
        identity_of(sys::fd_path(namespaces[sandbox::pid_namespace].get())))
        sys::fail("the task was not born in its sandbox's PID namespace");
    join(namespaces[sandbox::ipc_namespace], CLONE_NEWIPC);
    join(namespaces[sandbox::mount_namespace], CLONE_NEWNS);
    return whereabouts();
}

void confine_task(spank_t handle, const StepRequest& request, const StepReply& reply,
                  const std::optional<Whereabouts>& entered) {
    if (!entered) sys::fail(reply.error.empty() ? "the task did not enter its sandbox" : reply.error);
    if (whereabouts() != *entered)
        sys::fail("another Slurm plugin has moved the task out of its sandbox; submit without that plugin's "
                  "options, or tell the admin");
    sandbox::confine(reply.confinement);
    if (policy::is_from_chaperon(request.environment)) { // the task is the job entry, which does the rest
        const int proof =
            sys::memory_file(sandbox::proof_name, sys::encode(reply.confinement.variables)).release();
        sys::check(fcntl(proof, F_SETFD, 0), "cannot leave the proof of confinement");
        return;
    }
    // Slurm falls back to /tmp if it cannot enter the directory.
    if (sys::current_directory() == "/tmp" && request.directory != "/tmp")
        sys::fail("the job's working directory is not in the sandbox; work in the project, or name the "
                  "project with --agent-sandbox=DIR");
    apply_variables(handle, reply.confinement.variables);
    if (item_of(handle, S_TASK_GLOBAL_ID) == 0)
        for (const auto& warning : reply.warnings) sys::report("warning: " + warning);
}

} // namespace spank
