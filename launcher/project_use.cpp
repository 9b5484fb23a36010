#include "launcher/project_use.hpp"

#include "host/project_servers.hpp"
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

std::string running_jobs(const std::string& project) {
    const sys::ProgramOutput output = sys::run_and_capture({host::own_program("overseer"),
                                                            {"overseer", "running", project},
                                                            sys::current_environment(),
                                                            {-1, sys::captured, STDERR_FILENO}});
    if (output.status != 0) sys::fail("cannot tell whether ", project, " has a running job");
    return output.text;
}

} // namespace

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
    else if (const std::string jobs = running_jobs(project); !jobs.empty())
        user = "job " + sys::before(jobs, '\n');
    if (!user.empty()) sys::fail(user, " is running for ", project, "; ", remedy);
}

} // namespace launcher
