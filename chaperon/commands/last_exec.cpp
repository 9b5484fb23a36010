// Preloaded into srun under PMI-2, where a task can ask srun to run another srun with the task's own words.
// It makes execve fail from here on. A site's wrapper may come first, so it acts only in the real srun. If a
// wrapper drops it, the job has no ticket, and no task starts.
#include "policy/wire/job.hpp"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

namespace {

bool forbid_execve() {
    std::array<sock_filter, 4> code{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_execve},
        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
    }};
    const sock_fprog filter{code.size(), code.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

[[gnu::constructor]] void guard_srun() {
    const char* ticket = getenv(policy::held_ticket_variable);
    // Among Slurm's programs only srun has this function, which it exports for debuggers.
    if (ticket == nullptr || dlsym(RTLD_DEFAULT, "MPIR_Breakpoint") == nullptr || !forbid_execve()) return;
    setenv(policy::ticket_variable, ticket, 1);
    unsetenv(policy::held_ticket_variable);
    unsetenv("LD_PRELOAD");
}

} // namespace
