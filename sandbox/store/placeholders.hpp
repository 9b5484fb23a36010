// The files and directories that must exist on the host before a plan's mounts are made.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

// Keep it for as long as the sandbox runs.
class Placeholders {
public:
    // Makes all of the plan's creations.
    Placeholders(const policy::Session& session, const policy::Plan& plan);

    // Removes those that it made and that are still empty. Returns a warning for each that stays.
    [[nodiscard]] sys::Strings remove() const;

    sys::Strings notices; // one for each placeholder that it has made

private:
    sys::Strings removable_;
    sys::Fd lock_; // shared by the user's sandboxes on this host
};

} // namespace sandbox
