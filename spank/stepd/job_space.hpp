// What a job has on a node from its first confined step until its epilog.
#pragma once

#include "spank/slurm.hpp"

#include <optional>
#include <string>

namespace spank {

class JobSpace {
public:
    // In slurmd, as it starts. Only a slurmd that had the plugin then will call its epilog, and so only then
    // do jobs get a space.
    static void open_registry();

    // Also then. Removes this node's scratch directories under PARENT that the registry does not know, as
    // after a reboot.
    static void remove_orphans(const std::string& parent);

    explicit JobSpace(spank_t handle);

    // A directory of the user's that only root can get to, under PARENT and the same for every step. Empty if
    // jobs get no space.
    [[nodiscard]] std::string scratch(const std::string& parent, gid_t group) const;

    // The first one stays. Root only stores it.
    void keep_ticket(const std::string& ticket) const;
    [[nodiscard]] std::optional<std::string> kept_ticket() const;

    void remove() const;

private:
    uid_t user_;
    std::string name_, link_, ticket_;
};

} // namespace spank
