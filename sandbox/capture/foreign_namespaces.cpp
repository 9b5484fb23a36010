#include "sandbox/capture/foreign_namespaces.hpp"

#include "sys/file.hpp"
#include "sys/process.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

namespace sandbox {

bool can_mark_user_namespaces() { return !sys::read_if_able("/proc/self/projid_map").empty(); }

void mark_own_user_namespace() {
    sys::write_all(sys::open_file("/proc/self/projid_map", O_WRONLY).get(), "0 0 1");
}

// A setuid bubblewrap makes no user namespace, and there is then none to join.
void mark_owner_of(const sys::Fd& mounts) {
    const sys::Fd owner(ioctl(mounts.get(), NS_GET_USERNS));
    if (!can_mark_user_namespaces() || sys::is_same_file(owner.get(), "/proc/self/ns/user")) return;
    const int status = sys::wait_for(sys::fork_child([&] {
        sys::check(setns(owner.get(), CLONE_NEWUSER), "cannot enter the sandbox's user namespace");
        mark_own_user_namespace();
        return 0;
    }));
    if (status != 0) sys::fail("cannot mark the sandbox's user namespace");
}

bool can_list_mount_namespaces() {
    std::array<std::uint64_t, 2> info{};
    constexpr unsigned long get_next = _IOR(NSIO, 11, decltype(info)); // NS_MNT_GET_NEXT
    const sys::Fd own = sys::open_file("/proc/self/ns/mnt", O_RDONLY);
    const sys::Fd next(ioctl(own.get(), get_next, &info));
    return next || (errno != EPERM && errno != ENOTTY);
}

void answer_mount(const seccomp::Notification& call) {
    const bool is_marked = !sys::read_file(call.proc() + "/projid_map").empty();
    call.confirm();
    if (is_marked)
        call.answer(-EPERM);
    else
        call.let_through();
}

} // namespace sandbox
