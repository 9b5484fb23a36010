#include "sandbox/backends/native/grafter.hpp"

#include "host/paths.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/backends/native/root.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/path.hpp"
#include "sys/privilege.hpp"
#include "sys/socket.hpp"

#include <csignal>

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sandbox {
namespace {

sys::Fd clone_of(const sys::Fd& top, unsigned flags = sys::kernel::at_recursive) {
    return sys::checked_fd(syscall(sys::kernel::open_tree, top.get(), "",
                                   sys::kernel::open_tree_clone | O_CLOEXEC | AT_EMPTY_PATH | flags),
                           "cannot copy a mount");
}

// The clone is attached nowhere, so only we can write through it.
sys::Fd writable_clone_of(const sys::Fd& directory) {
    sys::Fd clone = clone_of(directory, 0);
    const sys::kernel::MountAttributes attributes{.clear = MS_RDONLY};
    sys::check(
        syscall(sys::kernel::mount_setattr, clone.get(), "", AT_EMPTY_PATH, &attributes, sizeof attributes),
        "cannot make a mount point");
    return clone;
}

// Opens PATH in the sandbox, and makes what is missing of it, with the TYPE at its end. A LINK is made with
// that target. The agent may be changing its private directories meanwhile, so no link is followed.
sys::Fd make_place(const std::string& path, mode_t type, bool is_sealed, const std::string& link = {}) {
    sys::Fd at = sys::open_file("/", O_PATH);
    const sys::Strings names = sys::components(path);
    for (const auto& name : names) {
        const mode_t wanted = &name == &names.back() ? type : S_IFDIR;
        if (!sys::status_in(at.get(), name)) {
            const sys::Fd clone = is_sealed ? writable_clone_of(at) : sys::Fd();
            const int directory = is_sealed ? clone.get() : at.get();
            int result = 0;
            if (wanted == S_IFLNK)
                result = symlinkat(link.c_str(), directory, name.c_str());
            else
                result = wanted == S_IFDIR ? mkdirat(directory, name.c_str(), 0755)
                                           : mknodat(directory, name.c_str(), S_IFREG | 0644, 0);
            // The session's other sandboxes share the private home.
            if (result < 0 && errno != EEXIST) sys::fail_errno("cannot make ", path);
        }
        at = sys::open_exact(at.get(), name, wanted == S_IFLNK);
    }
    return at;
}

void mount_at(const sys::Fd& tree, const std::string& path, bool is_sealed) {
    const bool is_directory = S_ISDIR(sys::status_of(tree.get()).st_mode);
    const sys::Fd place = make_place(path, is_directory ? S_IFDIR : S_IFREG, is_sealed);
    if (S_ISDIR(sys::status_of(place.get()).st_mode) != is_directory)
        sys::fail("the sandbox has put ", is_directory ? "a file" : "a directory",
                  " of its own there, which it must move away");
    sys::check(syscall(sys::kernel::move_mount, tree.get(), "", place.get(), "",
                       sys::kernel::move_between_descriptors),
               "cannot mount");
}

// A mount can be cloned only in the namespace that has it, so this goes back and forth between the sandbox's
// and a copy of the host's.
void attach_graft(const policy::Graft& graft, int user, int sandbox) {
    if (syscall(sys::kernel::mount_setattr, -1, "", 0, nullptr, 0) < 0 && errno == ENOSYS)
        sys::fail("adding a mount needs Linux 5.12");
    // Under the plugin we are in that user namespace already, and have kept the capabilities.
    if (setns(user, CLONE_NEWUSER) < 0 && errno != EINVAL)
        sys::fail_errno("cannot enter the sandbox's user namespace");
    sys::use_capabilities_to_enter();
    umask(0);
    sys::raise_soft_limits();
    sys::check(unshare(CLONE_NEWNS), "cannot copy the host's mounts");
    const sys::Fd own = sys::open_file("/proc/self/ns/mnt", O_RDONLY);

    sys::check(setns(sandbox, CLONE_NEWNS), "cannot enter the sandbox");
    std::map<std::string, sys::Fd> originals;
    std::map<std::string, sys::Fd> clones;
    for (const auto& path : graft.kept) clones[path] = clone_of(originals[path] = sys::open_exact(path));

    sys::check(setns(own.get(), CLONE_NEWNS), "cannot leave the sandbox");
    stage_tree(graft.tree, std::move(clones));
    const std::string& top = graft.tree.mounts.at(0).path;
    const sys::Fd tree = clone_of(sys::open_exact("/root" + top));
    const sys::Fd pins =
        graft.tree.pins.empty() ? sys::Fd() : clone_of(sys::open_exact(sys::cat("/root", inside::directory)));

    sys::check(setns(sandbox, CLONE_NEWNS), "cannot enter the sandbox");
    if (pins) mount_at(pins, inside::pins, true);
    mount_at(tree, top, sys::contains(graft.sealed, top));
    // The originals go on top of their clones. Working directories are in them, and rename(2) fails from one
    // to the other.
    for (const auto& original : originals)
        sys::error_of([&] { mount_at(original.second, original.first, false); });
    // The grant holds without them, and the sandbox may have files of its own in their places.
    for (const auto& link : graft.links)
        sys::error_of(
            [&] { make_place(link.path, S_IFLNK, sys::contains(graft.sealed, link.path), link.source); });
}

// The descriptors are the two namespaces, and a socket for the error or an empty text.
void start_attaching(const std::string& graft, const std::vector<int>& fds) {
    sys::fork_child([&] {
        sys::send_message(fds.at(2), sys::error_of([&] {
                              attach_graft(sys::decode<policy::Graft>(graft), fds.at(0), fds.at(1));
                          }));
        return 0;
    });
}

} // namespace

Grafter Grafter::retaining_capability() {
    Grafter grafter;
    grafter.retainer_ = sys::fork_connected([](int socket) {
                            sys::detach({socket});
                            (void)std::signal(SIGCHLD, SIG_IGN);
                            while (const auto message = sys::receive_message(socket))
                                start_attaching(message->bytes, sys::numbers_of(message->fds));
                            return 0;
                        }).socket;
    return grafter;
}

void Grafter::attach(const policy::Graft& graft, const std::vector<sys::Fd>& namespaces) const {
    auto [ours, theirs] = sys::socket_pair();
    const std::vector fds{namespaces.at(user_namespace).get(), namespaces.at(mount_namespace).get(),
                          theirs.get()};
    if (retainer_)
        sys::send(retainer_.get(), graft, fds);
    else
        start_attaching(sys::encode(graft), fds);
    theirs.close();
    const auto reply = await_keeper(ours.get());
    if (!reply || !reply->bytes.empty())
        sys::fail(reply ? reply->bytes : "the process that mounts it ended unexpectedly");
}

} // namespace sandbox
