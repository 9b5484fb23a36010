// A step's cgroups in the cgroup2 tree, to which root attaches the BPF programs. Slurm's cgroups keep their
// processes and limits: ours only ever lie below where a process was.
#pragma once

#include "sys/bpf.hpp"

#include <functional>
#include <set>

#include <sys/types.h>

namespace spank {

class Cgroups {
public:
    Cgroups();

    [[nodiscard]] bool is_usable() const { return !own_.empty(); }

    // Slurm's cgroup/v2 plugin kills all in a step's cgroups before it writes its last messages and calls the
    // last hook. So the child goes into a cgroup beside the step, where the job's limits still hold, and we
    // leave the job.
    pid_t fork_outside_step(const std::function<int()>& body);

    // Moving a process to a cgroup waits some 15 ms for an RCU grace period, unless another move was just
    // made. So while the sandbox is being built, this moves us to our own cgroup again and again, until
    // REQUESTS is readable.
    void speed_up_moves(int requests) const;
    void attach_programs(pid_t task, const std::vector<sys::CgroupProgram>& programs);

    // Waits until our cgroups are empty, killing what stays too long. Then detaches the programs and removes
    // them.
    void release(const std::vector<sys::CgroupProgram>& programs) const;

private:
    [[nodiscard]] std::string cgroup_of(pid_t process) const;
    std::string make_below(const std::string& parent);

    std::string mount_, own_;
    std::set<std::string> made_, filtered_;
};

} // namespace spank
