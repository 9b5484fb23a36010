// The scratch directory and the ticket that root keeps for a job on a node, from its first confined step
// until its epilog.
#pragma once

#include "spank/slurm.hpp"

#include <optional>
#include <string>

namespace spank {

class JobSpace {
public:
    // Call this in slurmd, as it starts. Only a slurmd that had the plugin then will call its epilog, which
    // removes a job's space. So without this call jobs get none.
    static void open_registry();

    // Also for slurmd's start. Removes this node's scratch directories under PARENT that the registry does
    // not know, as after a reboot.
    static void remove_orphans(const std::string& parent);

    // A slurmd that is killed as a job ends never calls that job's epilog. So the next one marks the spaces
    // that it finds, and this asks the controller about each until it has a clear answer. Only a step can do
    // that.
    static void remove_ended();

    explicit JobSpace(spank_t handle);

    // A directory of the user's that only root can get to, under PARENT and the same for every step. Empty if
    // jobs get no space.
    [[nodiscard]] std::string scratch(const std::string& parent, gid_t group) const;

    // A ticket that is there already stays. Root stores it without parsing it.
    void keep_ticket(const std::string& ticket) const;
    [[nodiscard]] std::optional<std::string> kept_ticket() const;

    void remove() const;

private:
    JobSpace(uid_t user, std::string name);

    uid_t user_;
    std::string name_, link_, ticket_;
};

} // namespace spank
