// The broker's answers to calls that name groups and other users. In a user namespace only the user's own two
// ids exist: every other shows as 65534, and none can be set. So the broker, which is outside, makes such a
// call with the user's own rights. The sandbox's mounts still decide what is read-only.
#pragma once

#include "seccomp/notification.hpp"

namespace sandbox {

// Whether it is one of the chown or xattr calls.
bool may_name_ids(const seccomp::Notification& call);
// Whether such a call needs the broker. Otherwise the kernel can answer it, as it would without the filter.
bool names_ids(const seccomp::Notification& call);
// Whether the caller is in a container that gives the user other ids, as --fakeroot does. Its calls are the
// kernel's to answer.
bool has_other_ids(const seccomp::Notification& call);
void answer_with_ids(const seccomp::Notification& call);

} // namespace sandbox
