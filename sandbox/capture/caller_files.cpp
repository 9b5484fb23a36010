#include "sandbox/capture/caller_files.hpp"

#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {

sys::Fd find_inside(const seccomp::Notification& call, const std::string& path, int flags) {
    const sys::Fd root = sys::open_file(call.proc() + "/root", O_PATH);
    call.confirm();
    using How = sys::kernel::OpenHow;
    const How how{static_cast<unsigned>(O_PATH | O_CLOEXEC | flags), 0, How::in_root | How::no_magic_links};
    return sys::checked_fd(syscall(sys::kernel::openat2, root.get(), path.c_str(), &how, sizeof how), path);
}

sys::Fd find_at(const seccomp::Notification& call, int directory, std::string path, int at_flags) {
    // Libraries name a descriptor this way for calls that take none.
    if (const sys::Strings names = sys::components(path);
        path.starts_with("/proc/self/fd/") && names.size() > 3) {
        directory = static_cast<int>(sys::to_number(names[3]).value_or(INT32_MAX));
        path = sys::join({names.begin() + 4, names.end()}, "/");
        at_flags |= AT_EMPTY_PATH;
    }
    const std::string start = call.proc() + (directory == AT_FDCWD ? "/cwd" : sys::cat("/fd/", directory));
    if (path.empty()) {
        if ((at_flags & AT_EMPTY_PATH) == 0) throw sys::Error("the path is empty", ENOENT);
        sys::Fd found = sys::open_file(start, O_PATH);
        call.confirm();
        return found;
    }
    const auto base = path.starts_with('/') ? "/" : sys::read_link(start);
    if (!base || !base->starts_with('/')) throw sys::Error("no such directory", EBADF);
    return find_inside(call, sys::under(*base, path), (at_flags & AT_SYMLINK_NOFOLLOW) != 0 ? O_NOFOLLOW : 0);
}

} // namespace sandbox
