// The plugin's arguments in plugstack.conf. Root reads these too, and only the admin writes them.
#pragma once

#include "sys/text.hpp"

#include <span>

#include <sys/types.h>

namespace spank {

struct Site {
    // Throws at one that it does not know: the admin may have meant to confine every job.
    explicit Site(std::span<char*> arguments);

    // Whether the sandbox is forced on all of this user's jobs.
    [[nodiscard]] bool forces(uid_t user, const std::vector<gid_t>& own_groups) const;

    // Whether the decision can depend on the job's record in the controller.
    [[nodiscard]] bool asks_controller() const { return lookup || !partitions.empty() || !accounts.empty(); }

    bool always = false;
    sys::Strings partitions, accounts, users, groups;
    bool lookup = false;
    std::string scratch = "/tmp";
    sys::Strings fabric;
};

} // namespace spank
