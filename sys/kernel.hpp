// Kernel definitions that the headers of Linux 4.18 lack. We build against those headers, and find out at run
// time what the kernel has. System calls this recent have one number on all our architectures.
#pragma once

#include <cstdint>

#include <linux/seccomp.h>
#include <sys/ioctl.h>

namespace sys::kernel {

inline constexpr long open_tree = 428, move_mount = 429, pidfd_open = 434, close_range = 436, openat2 = 437,
                      pidfd_getfd = 438, mount_setattr = 442;
inline constexpr unsigned at_recursive = 0x8000, open_tree_clone = 1, move_between_descriptors = 0x44;

// For keyctl, whose header is not valid C++ there.
inline constexpr int get_keyring_id = 0, user_keyring = -4;

// The argument of mount_setattr.
struct MountAttributes {
    std::uint64_t set = 0, clear = 0, propagation = 0, user_namespace = 0;
};

// The argument of openat2.
struct OpenHow {
    static constexpr std::uint64_t no_magic_links = 0x02, no_symlinks = 0x04, in_root = 0x10;
    std::uint64_t flags = 0, mode = 0, resolve = 0;
};

// For seccomp notification.
inline constexpr unsigned long new_listener = 1UL << 3;
// From Linux 5.19. Without it, a signal can restart a call that the broker has made already.
inline constexpr unsigned long wait_killable = 1UL << 5;

struct StoppedCall {
    std::uint64_t id;
    std::uint32_t thread, flags;
    seccomp_data data;
};
struct CallResult {
    static constexpr std::uint32_t resume = 1;
    std::uint64_t id;
    std::int64_t value;
    std::int32_t error;
    std::uint32_t flags;
};
struct AddedDescriptor {
    std::uint64_t id;
    std::uint32_t flags, source, target, target_flags;
};
inline constexpr unsigned long receive_call = _IOWR('!', 0, StoppedCall),
                               send_result = _IOWR('!', 1, CallResult),
                               check_call = _IOW('!', 2, std::uint64_t),
                               add_descriptor = _IOW('!', 3, AddedDescriptor);

} // namespace sys::kernel
