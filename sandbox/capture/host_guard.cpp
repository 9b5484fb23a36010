#include "sandbox/capture/host_guard.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process_tree.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Access = policy::PathRule::Access;
using Kind = policy::Mount::Kind;
using seccomp::Notification;

// Landlock cannot tell the sandbox's terminals from the user's others, so all are denied. The broker opens
// the sandbox's own for it.
void open_terminal(const Notification& call) {
    const int flags = call.argument(2);
    const sys::Fd peer = sys::checked_fd(
        ioctl(call.descriptor(0).get(), TIOCGPTPEER, flags | O_NOCTTY | O_CLOEXEC), "cannot open a terminal");
    call.answer(call.add_to_caller(peer, (flags & O_CLOEXEC) != 0));
}

} // namespace

Access HostGuard::access_to(const sys::Fd& found) const {
    const std::string path = sys::read_link(sys::fd_path(found.get())).value_or("");
    if (sys::within(path, root_)) return Access::write;
    const policy::Mount* mount = layout_.mount_of(path);
    if (mount == nullptr) return Access::none;
    const bool is_private =
        backend_ == policy::BackendKind::firejail && (mount->path == "/tmp" || mount->path == "/dev/shm");
    if (mount->kind == Kind::writable || is_private) return Access::write;
    return mount->kind == Kind::read_only ? Access::read : Access::none;
}

// Opens the file that the call names, following links, and throws unless the sandbox may write where it lies.
sys::Fd HostGuard::writable(const Notification& call, int directory, std::string path, int flags) const {
    sys::Fd found =
        sys::open_file(call.proc() + (directory == AT_FDCWD ? "/cwd" : sys::cat("/fd/", directory)), O_PATH);
    if (constexpr std::string_view self = "/proc/self"; sys::within(path, self))
        path.replace(0, self.size(), call.proc());
    if (!path.empty() || (flags & AT_EMPTY_PATH) == 0)
        found = sys::checked_fd(
            openat(found.get(), path.c_str(),
                   O_PATH | O_CLOEXEC | ((flags & AT_SYMLINK_NOFOLLOW) != 0 ? O_NOFOLLOW : 0)),
            path);
    call.confirm();
    if (access_to(found) != Access::write) throw sys::Error(path, EPERM);
    return found;
}

// Lets a signal through to the sandbox's processes only. A process group may have members outside, such as
// the launcher, so the broker signals the others one by one.
void HostGuard::signal(const Notification& call, pid_t target) const {
    if (target > 0 && sys::descends_from(target, keeper)) {
        call.let_through();
        return;
    }
    if (target > 0 || call.number != SYS_kill) {
        call.answer(target > 0 && getpgid(target) < 0 ? -ESRCH : -EPERM);
        return;
    }
    const pid_t group = target == 0 ? getpgid(call.thread()) : -target;
    std::vector<pid_t> members = sys::descendants_of(keeper);
    std::erase_if(members,
                  [&](pid_t it) { return target == -1 ? it == call.thread() : getpgid(it) != group; });
    call.answer(members.empty() ? -ESRCH : 0); // first, since a signal would make the caller restart the call
    for (const pid_t member : members) kill(member, call.argument(1));
}

bool HostGuard::handle(const Notification& call) const {
    const auto set_mode = [&](const sys::Fd& file, size_t mode) {
        call.answer(sys::check(
            chmod(sys::fd_path(file.get()).c_str(), static_cast<mode_t>(call.argument(mode))), "chmod"));
    };
    const auto set_owner = [&](const sys::Fd& file, size_t user) {
        call.answer(sys::check(fchownat(file.get(), "", static_cast<uid_t>(call.argument(user)),
                                        static_cast<gid_t>(call.argument(user + 1)), AT_EMPTY_PATH),
                               "chown"));
    };
    switch (call.number) {
#ifdef SYS_chmod
    case SYS_chmod: set_mode(writable(call, AT_FDCWD, call.text(0), 0), 1); break;
    case SYS_chown: set_owner(writable(call, AT_FDCWD, call.text(0), 0), 1); break;
    case SYS_lchown: set_owner(writable(call, AT_FDCWD, call.text(0), AT_SYMLINK_NOFOLLOW), 1); break;
#endif
    case SYS_fchmod: set_mode(writable(call, call.argument(0), "", AT_EMPTY_PATH), 1); break;
    case SYS_fchmodat: set_mode(writable(call, call.argument(0), call.text(1), 0), 2); break;
    case SYS_fchown: set_owner(writable(call, call.argument(0), "", AT_EMPTY_PATH), 1); break;
    case SYS_fchownat: set_owner(writable(call, call.argument(0), call.text(1), call.argument(4)), 2); break;
    case SYS_ioctl: open_terminal(call); break;
    case SYS_fcntl:
        call.argument(2) == 0 ? call.let_through() : signal(call, call.argument(2));
        break; // F_SETOWN
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo: signal(call, call.argument(0)); break;
    default: return false;
    }
    return true;
}

} // namespace sandbox
