#include "held/live_mounts.hpp"

#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

namespace held {

bool LiveMounts::shows(const std::string& path, const std::string& source) const try {
    return !descriptors_.empty() &&
           sys::is_same_file(sys::open_exact(descriptors_[0].get(), path).get(), source);
} catch (const sys::Error&) {
    return false;
}

// A mount can be cloned only from a namespace that the sandbox's user namespace owns, so the child makes a
// copy of the host's first.
void LiveMounts::mount(const std::string& source, const std::string& path) {
    constexpr int refused = 1;
    const int status = sys::wait_for(sys::fork_child([&] {
        if (setns(descriptors_.at(1).get(), CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0) return refused;
        const sys::Fd tree(
            static_cast<int>(syscall(sys::kernel::open_tree, sys::open_exact(source).get(), "",
                                     sys::kernel::open_tree_clone | O_CLOEXEC | AT_EMPTY_PATH)));
        if (!tree || setns(descriptors_.at(2).get(), CLONE_NEWNS) < 0) return refused;
        sys::check(syscall(sys::kernel::move_mount, tree.get(), "", sys::open_exact(path).get(), "",
                           sys::kernel::move_between_descriptors),
                   "cannot mount");
        return 0;
    }));
    has_failed_ = WIFEXITED(status) && WEXITSTATUS(status) == refused;
}

} // namespace held
