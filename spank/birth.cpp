#include "spank/birth.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <atomic>

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace spank {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): fork handlers take no arguments
std::atomic<long> births_left = 0;
int sandbox_namespace = -1, own_namespace = -1;
thread_local bool switched = false;
// NOLINTEND(*-avoid-non-const-global-variables)

// slurmstepd forks with the user's effective id. The raw call changes this thread's alone.
bool switch_to(int pid_namespace) {
    const uid_t user = geteuid();
    if (syscall(SYS_setresuid, -1, 0, -1) < 0) return false;
    const bool done = setns(pid_namespace, CLONE_NEWPID) == 0;
    if (syscall(SYS_setresuid, -1, user, -1) < 0) std::abort(); // nothing may go on as root by mistake
    return done;
}

// If this fails, the task finds itself in the wrong namespace and refuses to run.
void before_fork() { switched = births_left-- > 0 && switch_to(sandbox_namespace); }

void in_parent() {
    if (std::exchange(switched, false)) switch_to(own_namespace);
}

void in_child() { births_left = 0; }

} // namespace

void bear_children_in(int pid_namespace, unsigned count) {
    own_namespace = sys::open_file("/proc/self/ns/pid", O_RDONLY).release();
    sandbox_namespace = pid_namespace;
    errno = pthread_atfork(before_fork, in_parent, in_child);
    if (errno != 0) sys::fail_errno("cannot watch slurmstepd's forks");
    births_left = count;
}

} // namespace spank
