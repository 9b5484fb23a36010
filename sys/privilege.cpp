#include "sys/privilege.hpp"

#include "sys/error.hpp"

#include <array>

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sys {
namespace {

void keep_only(unsigned capabilities, unsigned dormant = 0) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{{{capabilities, capabilities | dormant, 0}, {}}};
    check(syscall(SYS_capset, &header, sets.data()), "cannot drop capabilities");
    check(syscall(SYS_capget, &header, sets.data()), "cannot read capabilities");
    if (sets[0].permitted != (capabilities | dormant) || sets[1].permitted != 0)
        fail("capabilities survived being dropped");
}

} // namespace

void become_user_who_mounts(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
    keep_capabilities();
    check(setgroups(groups.size(), groups.data()), "cannot take the user's groups");
    check(setresgid(gid, gid, gid), "cannot take group id ", gid);
    check(setresuid(uid, uid, uid), "cannot take user id ", uid);
    forbid_tracing();
    keep_only(1U << CAP_SYS_ADMIN | 1U << CAP_SYS_CHROOT, 1U << CAP_SETUID);
    if (uid != 0 && setuid(0) == 0) fail("root could be regained after it was dropped");
}

void become_nobody() {
    constexpr uid_t nobody = 65534;
    keep_only(1U << CAP_SETUID);
    check(syscall(SYS_setresuid, nobody, nobody, nobody), "cannot give up the user's id");
}

void keep_capabilities() { check(prctl(PR_SET_KEEPCAPS, 1), "cannot keep a capability"); }

void use_capabilities_to_enter() {
    forbid_tracing(); // otherwise the user could trace this process once the capabilities are gone
    keep_only(1U << CAP_SYS_ADMIN | 1U << CAP_SYS_CHROOT);
}

void drop_capabilities() { keep_only(0); }

void forbid_new_privileges() { check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot set no_new_privs"); }

// A limit of 1 stops a dump into a pipe too, which 0 does not.
void forbid_core_dumps() {
    rlimit limit{};
    check(getrlimit(RLIMIT_CORE, &limit), "cannot read the limit on core dumps");
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 1);
    check(setrlimit(RLIMIT_CORE, &limit), "cannot forbid core dumps");
}

void forbid_tracing() { check(prctl(PR_SET_DUMPABLE, 0), "cannot forbid tracing"); }

} // namespace sys
