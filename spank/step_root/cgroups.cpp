// Under cgroup/v2, Slurm has SCOPE/system for what belongs to no job, SCOPE/JOB/step_S/slurm for slurmstepd,
// and SCOPE/JOB/step_S/user/task_T for the tasks. Under cgroup/v1 it leaves this tree alone.
#include "spank/step_root/cgroups.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

#include <thread>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace spank {
namespace {

using namespace std::chrono_literals;

bool is_part_of_step(const std::string& cgroup, std::string_view part) {
    return sys::leaf(cgroup) == part && sys::leaf(sys::parent(cgroup)).starts_with("step_");
}

// Empty if it has gone.
std::string content_of(const std::string& path) try {
    return sys::read_file(path);
} catch (const sys::Error& error) {
    if (error.code() != ENOENT && error.code() != ENODEV) throw;
    return {};
}

void move_to(const std::string& cgroup, pid_t process) {
    if (!sys::write_control(cgroup + "/cgroup.procs", std::to_string(process)))
        sys::fail_errno("cannot move a process to the cgroup ", cgroup);
}

// A chaperon may take a while to release its allocations.
void await_empty(const std::string& cgroup) {
    for (auto pause = 1ms; sys::includes(content_of(cgroup + "/cgroup.events"), "populated 1");
         pause = std::min<std::chrono::milliseconds>(pause * 2, 20s)) {
        if (pause == 20s) sys::write_control(cgroup + "/cgroup.kill", "1");
        std::this_thread::sleep_for(pause);
    }
}

} // namespace

// We never mount the tree ourselves, since that would reset its options for the whole host.
Cgroups::Cgroups() {
    for (const char* path : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"})
        if (struct statfs filesystem{};
            statfs(path, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC)
            mount_ = path;
    if (const std::string own = cgroup_of(getpid()); !mount_.empty() && access(own.c_str(), W_OK) == 0)
        own_ = own;
}

std::string Cgroups::cgroup_of(pid_t process) const {
    constexpr std::string_view unified = "0::";
    for (const auto& line : sys::lines(content_of(sys::cat("/proc/", process, "/cgroup"))))
        if (line.starts_with(unified) && !line.starts_with("0::/.."))
            return sys::tidy(mount_ + line.substr(unified.size()));
    return {};
}

std::string Cgroups::make_below(const std::string& parent) {
    std::string cgroup = sys::cat(parent, "/agent-sandbox.", getpid());
    if (mkdir(cgroup.c_str(), 0700) < 0 && errno != EEXIST)
        sys::fail_errno("cannot make the cgroup ", cgroup);
    sys::check(chmod(cgroup.c_str(), 0755), "cannot open up ", cgroup); // programs read their limits there
    made_.insert(cgroup);
    return cgroup;
}

pid_t Cgroups::fork_outside_step(const std::function<int()>& body) {
    if (!is_part_of_step(own_, "slurm")) return sys::fork_child(body);
    const std::string job = sys::parent(sys::parent(own_));
    move_to(make_below(job), getpid());
    const pid_t child = sys::fork_child(body);
    if (!sys::write_control(sys::parent(job) + "/system/cgroup.procs", "0")) move_to(mount_, getpid());
    return child;
}

void Cgroups::speed_up_moves(int requests) const {
    if (!is_usable() || is_part_of_step(own_, "slurm")) return;
    // Newer kernels take a short cut for a process with one thread, which would not help the task's move.
    const std::jthread second([&] {
        for (int round = 0; round < 20; ++round)
            if (!sys::write_control(own_ + "/cgroup.procs", "0") || sys::wait_readable({requests}, 2ms))
                return;
    });
}

void Cgroups::attach_programs(pid_t task, const std::vector<sys::CgroupProgram>& programs) {
    const std::string current = cgroup_of(task);
    if (current.empty()) sys::fail("cannot find the task's cgroup");
    // Slurm looks for a task's processes in its cgroup only, not below it. So such a task is not moved, and
    // the programs are attached to the cgroup above.
    const bool is_slurm_task_cgroup = is_part_of_step(sys::parent(current), "user");
    const std::string cgroup = is_slurm_task_cgroup ? sys::parent(current) : make_below(current);
    if (!filtered_.contains(cgroup)) {
        const sys::Fd directory = sys::open_file(cgroup, O_RDONLY | O_DIRECTORY);
        try {
            for (const auto& program : programs) program.attach(directory.get());
        } catch (const sys::Error&) {
            // A task tests only one BPF program before it runs. So if any fails to attach, detach them all.
            for (const auto& program : programs) program.detach(directory.get());
            throw;
        }
        filtered_.insert(cgroup);
    }
    if (!is_slurm_task_cgroup) move_to(cgroup, task);
}

void Cgroups::release(const std::vector<sys::CgroupProgram>& programs) const {
    for (const auto& cgroup : filtered_) {
        await_empty(cgroup);
        const sys::Fd directory(open(cgroup.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        for (const auto& program : programs) program.detach(directory.get());
    }
    for (const auto& cgroup : made_) {
        await_empty(cgroup);
        rmdir(cgroup.c_str());
    }
    if (!is_part_of_step(own_, "slurm")) return;
    // Our cgroups may have kept Slurm from removing the job's. Slurm takes this lock to create the job's
    // cgroup for a new step.
    const std::string job = sys::parent(sys::parent(own_));
    const sys::Fd scope = sys::open_file(sys::parent(job), O_RDONLY | O_DIRECTORY);
    if (flock(scope.get(), LOCK_EX) == 0) rmdir(job.c_str());
}

} // namespace spank
