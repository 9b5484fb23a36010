#include "launcher/project_use.hpp"

#include "host/project_servers.hpp"
#include "policy/config/slurm_clients.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace launcher {
namespace {

sys::Fd open_lock(const policy::Plan& plan) {
    if (plan.store.directory.empty()) return {};
    return sys::Fd(open((plan.store.directory + "/in-use").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
}

std::string running_jobs(const policy::Session& session) {
    const std::string& project = session.project;
    const sys::ProgramOutput output = sys::run_and_capture({host::own_program("overseer"),
                                                            {"overseer", "running", project},
                                                            overseer_environment(session),
                                                            {-1, sys::captured, STDERR_FILENO}});
    if (output.status != 0) sys::fail("cannot tell whether ", project, " has a running job");
    return output.text;
}

} // namespace

sys::Environment overseer_environment(const policy::Session& session) {
    sys::Environment environment = policy::site_variables(sys::current_environment());
    for (const char* name : {"HOME", "XDG_STATE_HOME", "PATH"})
        if (const char* value = getenv(name)) environment[name] = value;
    environment["LD_LIBRARY_PATH"] = sys::join(session.slurm_libraries, ":");
    return environment;
}

sys::Fd mark_in_use(const policy::Plan& plan) {
    sys::Fd lock = open_lock(plan);
    flock(lock.get(), LOCK_SH | LOCK_NB);
    return lock;
}

void require_unused(const Prepared& prepared, const std::string& remedy) {
    const std::string& project = prepared.session.project;
    const sys::Fd lock = open_lock(prepared.plan);
    std::string user;
    if (!host::project_processes(project).empty())
        user = "a sandbox";
    else if (flock(lock.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        user = "a sandbox on another host";
    else if (const std::string jobs = running_jobs(prepared.session); !jobs.empty())
        user = "job " + sys::before(jobs, '\n');
    if (!user.empty()) sys::fail(user, " is running for ", project, "; ", remedy);
}

} // namespace launcher
