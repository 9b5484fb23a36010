// The system calls that every sandbox is denied, and why.
#pragma once

#include "policy/model/policy.hpp"

namespace policy {

struct Denial {
    std::string_view syscalls; // separated by spaces
    std::string_view why;
    bool essential = false; // the sandbox does not hold without it, so allowed_syscalls cannot lift it
};

// clang-format off
inline constexpr auto built_in_denials = std::to_array<Denial>({
    {"mount umount umount2", "the layout stays as it was planned; containers lift this in namespaces of their own", true},
    {"pivot_root open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick mount_setattr",
     "they could drop the mounts that guard restricted paths", true},
    {"add_key request_key keyctl", "Kerberos tickets live in the keyring"},
    {"io_uring_setup io_uring_enter io_uring_register", "a large attack surface, whose operations seccomp cannot see"},
    {"userfaultfd", "it lets an exploit pause the kernel"},
    {"bpf kcmp", "attack surface that ordinary work does not need"},
    {"personality", "some of its flags map page zero, or make data executable; those of setarch -R and debuggers pass"},
    {"kexec_load kexec_file_load reboot swapon swapoff acct quotactl quotactl_fd init_module finit_module delete_module "
     "open_by_handle_at", "they need capabilities that nothing inside has; denied in case one leaks"},
});
// clang-format on

// The names of the calls that fail with EPERM.
sys::Strings plan_syscalls(const Policy& policy, sys::Strings& warnings);

} // namespace policy
