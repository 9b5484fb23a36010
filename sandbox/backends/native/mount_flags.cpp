#include "sandbox/backends/native/mount_flags.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"

#include <cstdint>

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

namespace sandbox {
namespace {

// mount_setattr(2), which older C libraries lack. All but one of our flags have the same values there.
bool set_attributes(const std::string& path, unsigned long flags) {
    const sys::kernel::MountAttributes attributes{(flags & ~no_symlink_follow) |
                                                  ((flags & no_symlink_follow) != 0 ? 0x200000 : 0)};
    return syscall(sys::kernel::mount_setattr, AT_FDCWD, path.c_str(), sys::kernel::at_recursive, &attributes,
                   sizeof attributes) == 0;
}

// A remount clears the flags that it does not repeat, apart from those about access times.
unsigned long flags_in(const sys::Strings& options) {
    const std::map<std::string, unsigned long> known{{"ro", MS_RDONLY},
                                                     {"nosuid", MS_NOSUID},
                                                     {"nodev", MS_NODEV},
                                                     {"noexec", MS_NOEXEC},
                                                     {"nosymfollow", no_symlink_follow}};
    unsigned long flags = 0;
    for (const auto& option : options)
        if (known.contains(option)) flags |= known.at(option);
    return flags;
}

// Through a descriptor, since a running sandbox can put a link on the way to a mount below a writable one.
// Returns false if the path does not lead to the mount: another covers it, the user cannot reach it, or it
// has been moved.
bool remount(const sys::MountPoint& point, unsigned long flags) {
    sys::Fd found;
    try {
        found = sys::open_exact(point.path);
    } catch (const sys::Error& error) {
        if (error.code() != 0 && error.code() != EACCES && error.code() != ENOENT && error.code() != ENOTDIR)
            throw;
    }
    if (!found || sys::mount_id_of(found.get()) != point.id) return false;
    sys::check(mount(nullptr, sys::fd_path(found.get()).c_str(), nullptr,
                     MS_BIND | MS_REMOUNT | flags_in(point.options) | flags, nullptr),
               "cannot restrict the mount at ", point.path);
    return true;
}

// For kernels before 5.12. A running sandbox can move a mount while we look for it, so there are several
// rounds. A mount is skipped only if it is out of reach in each.
void remount_each(const std::map<std::string, unsigned long>& trees) {
    for (int round = 0, missed = 1; round < 4 && missed > 0; ++round) {
        missed = 0;
        const std::vector<sys::MountPoint> points = sys::own_mount_points();
        for (const auto& [name, flags] : trees) {
            const std::string tree = sys::read_link(name).value_or(name);
            for (const auto& point : points)
                if (sys::within(point.path, tree) && (flags & ~flags_in(point.options)) != 0 &&
                    !remount(point, flags))
                    ++missed;
        }
    }
    const std::vector<sys::MountPoint> points = sys::own_mount_points();
    for (const auto& [name, flags] : trees) {
        const auto top = std::ranges::find(points, sys::mount_id_of(sys::open_file(name, O_PATH).get()),
                                           &sys::MountPoint::id);
        if (top == points.end() || (flags & ~no_symlink_follow & ~flags_in(top->options)) != 0)
            sys::fail("cannot restrict the mount at ", name);
    }
}

} // namespace

void add_mount_flags(const std::map<std::string, unsigned long>& trees) {
    if (!std::ranges::all_of(trees, [](const auto& tree) { return set_attributes(tree.first, tree.second); }))
        remount_each(trees);
}

} // namespace sandbox
