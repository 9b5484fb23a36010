#include "sandbox/mount_flags.hpp"

#include "sys/error.hpp"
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
    constexpr long number = 442;
    constexpr unsigned recursive = 0x8000;
    const struct {
        std::uint64_t set, clear = 0, propagation = 0, user_namespace = 0;
    } attributes{(flags & ~no_symlink_follow) | ((flags & no_symlink_follow) != 0 ? 0x200000 : 0)};
    return syscall(number, AT_FDCWD, path.c_str(), recursive, &attributes, sizeof attributes) == 0;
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

// For kernels before 5.12.
void remount_each(const std::map<std::string, unsigned long>& trees) {
    std::map<std::string, unsigned long> mounts;
    for (const auto& mount : sys::own_mount_points()) mounts[mount.path] |= flags_in(mount.options);
    for (const auto& [tree, flags] : trees)
        for (const auto& [path, present] : mounts) {
            if (!sys::within(path, tree)) continue;
            // A mount that another one covers, or that the user cannot reach, is out of the sandbox's reach
            // too.
            if (mount(nullptr, path.c_str(), nullptr, MS_BIND | MS_REMOUNT | present | flags, nullptr) < 0 &&
                (path == tree || (errno != EACCES && errno != ENOENT && errno != EINVAL)))
                sys::fail_errno("cannot restrict the mount at ", path);
        }
}

} // namespace

void add_mount_flags(const std::map<std::string, unsigned long>& trees) {
    if (!std::ranges::all_of(trees, [](const auto& tree) { return set_attributes(tree.first, tree.second); }))
        remount_each(trees);
}

} // namespace sandbox
