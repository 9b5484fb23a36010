#include "spank/step_user/log_view.hpp"

#include "sandbox/backends/native/mount_flags.hpp"
#include "spank/protocol.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace spank {
namespace {

// Root works in the view. So links are disabled only in directories where the user could remove them anyway.
bool is_user_writable(const std::string& path, const sys::Fd& directory) {
    const bool shared = sys::is_one_of(path, "/tmp /var/tmp /dev/shm");
    return path == sys::tidy(path) && !sys::contains(sys::components(path), "..") &&
           (shared || !host::is_system_directory(path)) &&
           (sys::status_of(directory.get()).st_uid == getuid() ||
            access(sys::fd_path(directory.get()).c_str(), W_OK) == 0);
}

void forbid_links(const std::string& path) {
    const sys::Fd directory = sys::open_exact(path);
    if (!is_user_writable(path, directory)) return;
    const std::string place = sys::fd_path(directory.get());
    sys::check(mount(place.c_str(), place.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "cannot bind ", path);
    const sys::Fd bound = sys::open_exact(path);
    if (!sys::is_same_file(directory.get(), bound.get())) sys::fail(path, " was moved");
    sandbox::add_mount_flags({{sys::fd_path(bound.get()), sandbox::no_symlink_follow}});
    constexpr unsigned long no_symlinks_flag = 0x2000;
    if (struct statvfs status{};
        fstatvfs(bound.get(), &status) == 0 && (status.f_flag & no_symlinks_flag) != 0)
        return;
    // Slurm opens the logs before the step can be refused, so it must find nothing there.
    if (sys::status_of(directory.get()).st_uid == getuid())
        mount("tmpfs", sys::fd_path(bound.get()).c_str(), "tmpfs", MS_RDONLY, "mode=0");
    sys::fail("that needs Linux 5.10");
}

int make_view(int socket) {
    sys::close_others({socket, view_socket});
    const auto request = sys::receive_message(socket);
    if (!request) return 0;
    std::string error;
    sys::check(unshare(CLONE_NEWNS), "cannot create a mount namespace");
    // The host's automounts still arrive.
    sys::check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
               "cannot part from the host's mounts");
    for (const auto& path : sys::decode<sys::Strings>(request->bytes))
        if (const std::string failure = sys::error_of([&] { forbid_links(path); }); !failure.empty())
            error = failure;
    sys::send_message(view_socket, "", {sys::open_file("/proc/self/ns/mnt", O_RDONLY).get()});
    sys::send_message(socket, error);
    return 0;
}

} // namespace

LogView::LogView() : child_(sys::fork_connected(make_view)) {}

std::string LogView::make(const sys::Strings& directories) const {
    if (!directories.empty()) sys::send(child_.socket.get(), directories);
    shutdown(child_.socket.get(), SHUT_WR);
    const auto answer = sys::receive_message(child_.socket.get());
    sys::wait_for(child_.process);
    if (directories.empty()) return {};
    return answer ? answer->bytes : "this node cannot make a mount namespace for it";
}

} // namespace spank
