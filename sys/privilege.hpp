// Giving up root, capabilities and the right to gain privileges.
#pragma once

#include <vector>

#include <sys/types.h>

namespace sys {

// From root, takes on a user's ids for good and has only CAP_SYS_ADMIN and CAP_SYS_CHROOT in effect. Files
// are then opened with the user's rights and no more, also on NFS with root squash and on FUSE. CAP_SETUID is
// kept for become_nobody.
void become_user_who_mounts(uid_t uid, gid_t gid, const std::vector<gid_t>& groups);

// After that: takes the user id that owns nothing, so that the user cannot signal this process.
void become_nobody();

// This process's capabilities stay, though not in effect, when it gives up root's user id. An exec ends them.
void keep_capabilities();
// Puts those into effect that joining a mount namespace needs, and gives up the others.
void use_capabilities_to_enter();

// Gives up every capability, and checks that they are gone.
void drop_capabilities();
// No setuid program or file capability takes effect from here on.
void forbid_new_privileges();
// The user's other processes can no longer trace this one or read its memory and descriptors.
void forbid_tracing();
void forbid_core_dumps();

} // namespace sys
