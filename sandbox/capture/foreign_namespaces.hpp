// The check that keeps a task under the plugin from changing the mounts of another sandbox.
//
// Such a task is in the host's user namespace, so it counts as the owner of all that the user has made there.
// If a launch on the same node passed it that sandbox's namespaces, it could join them with every capability,
// and unmount what hides a path. So our user namespaces carry a mark, and the broker lets nothing in a marked
// one mount.
#pragma once

#include "seccomp/notification.hpp"

namespace sandbox {

// False for a launch in a container, which has no project ids to map.
bool can_mark_user_namespaces();
// For the keeper. The mark is a map of project ids, which Linux lets anyone write once, and which a user
// namespace below does not inherit.
void mark_own_user_namespace();
// The same for the one that owns a mount namespace, as bubblewrap has made it.
void mark_owner_of(const sys::Fd& mounts);
// Some kernels from 6.12 on hand out all the mount namespaces that the user owns, with no help from another
// process.
bool can_list_mount_namespaces();
// For mount and umount2. The caller is stopped, so its user namespace cannot change after the check.
void answer_mount(const seccomp::Notification& call);

} // namespace sandbox
