#include "sandbox/supervisor/resource_limits.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <thread>

#include <unistd.h>

namespace sandbox {
namespace {

constexpr std::string_view prefix = "agent-sandbox-";
constexpr unsigned long period = 100'000; // microseconds, the kernel's default

struct Limit {
    const char *setting, *controller;
    unsigned long value; // as a cgroup takes it
    const char *file, *v1_file;
    const char* property; // systemd's
    unsigned long property_factor;
    const char* nearest;
};

std::vector<Limit> limits_of(const policy::Limits& wanted) {
    std::vector<Limit> limits{{"memory_limit", "memory", wanted.memory, "memory.max", "memory.limit_in_bytes",
                               "MemoryMax", 1, "for each process alone, as RLIMIT_DATA"},
                              {"cpu_limit", "cpu", wanted.millicores * period / 1000, "cpu.max",
                               "cpu.cfs_quota_us", "CPUQuotaPerSecUSec", 1'000'000 / period,
                               "only as an affinity to that many cores, which a program can undo"},
                              {"pids_limit", "pids", wanted.processes, "pids.max", "pids.max", "TasksMax", 1,
                               "as RLIMIT_NPROC, which may count your other processes too"}};
    std::erase_if(limits, [](const Limit& limit) { return limit.value == 0; });
    return limits;
}

struct Cgroup {
    std::string directory;
    bool is_v1 = false;
};

Cgroup own_cgroup(const std::string& controller) {
    Cgroup found;
    for (const auto& line : sys::lines(sys::read_if_able("/proc/self/cgroup"))) {
        const std::string controllers = sys::split(line, ':').at(1);
        const std::string path = line.substr(line.find(':') + controllers.size() + 2);
        if (sys::contains(sys::split(controllers, ','), controller))
            return {sys::tidy(sys::cat("/sys/fs/cgroup/", controllers, path)), true};
        if (controllers.empty()) found = {sys::tidy("/sys/fs/cgroup" + path)};
    }
    return found;
}

// Whether our cgroup is one for this session, and has the limit or can be given it.
bool apply(const Limit& limit, const std::string& name) {
    const auto [directory, is_v1] = own_cgroup(limit.controller);
    const std::string file = sys::under(directory, is_v1 ? limit.v1_file : limit.file);
    if (!sys::leaf(directory).starts_with(name)) return false;
    sys::write_control(file, sys::cat(limit.value));
    // Without a limit on swap, a process could use any amount.
    if (limit.controller == std::string_view("memory"))
        sys::write_control(directory + (is_v1 ? "/memory.memsw.limit_in_bytes" : "/memory.swap.max"),
                           is_v1 ? sys::cat(limit.value) : "0");
    const sys::Strings words = sys::words(sys::read_if_able(file));
    return !words.empty() && sys::to_number(words[0]).value_or(SIZE_MAX) <= limit.value;
}

// A login's own cgroup is root's, and only systemd can move us from there to the user's.
void ask_systemd(const std::string& name, const std::vector<Limit>& limits) {
    const std::string runtime = host::runtime_directory(getuid());
    if (access((runtime + "/systemd").c_str(), F_OK) < 0 || access("/usr/bin/busctl", X_OK) < 0) return;
    sys::Strings words = sys::words(
        sys::cat("busctl --user --timeout=5 call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
                 "org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) ",
                 name, ".scope fail ", limits.size() + 3,
                 " CollectMode s inactive-or-failed Delegate b true PIDs au 1 ", getpid()));
    for (const auto& limit : limits)
        sys::append(words, {limit.property, "t", sys::cat(limit.value * limit.property_factor)});
    words.emplace_back("0");
    if (sys::wait_for(sys::spawn({"/usr/bin/busctl", words, {{"XDG_RUNTIME_DIR", runtime}}, {-1, -1, -1}})) !=
        0)
        return;
    for (int round = 0; round < 1000 && !sys::includes(sys::read_if_able("/proc/self/cgroup"), name); ++round)
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

} // namespace

// In version 2, a cgroup with processes can have no children with limits, so ours lies beside it.
void ResourceLimits::make_cgroup(const std::string& name, const std::string& controller) {
    const auto [own, is_v1] = own_cgroup(controller);
    const std::string parent = is_v1 ? own : sys::parent(own);
    if (sys::leaf(own).starts_with(name) || access(parent.c_str(), W_OK) < 0 ||
        (!is_v1 && !sys::is_one_of(controller, sys::read_if_able(parent + "/cgroup.subtree_control"))))
        return;
    for (const auto& other : sys::list_directory(parent))
        if (other.starts_with(prefix) && !other.ends_with(".scope"))
            rmdir(sys::under(parent, other).c_str()); // only one that a killed launcher has left is empty
    const std::string directory = sys::under(parent, name);
    if (mkdir(directory.c_str(), 0755) == 0 && sys::write_control(directory + "/cgroup.procs", "0"))
        made_[directory] = own;
    else
        rmdir(directory.c_str());
}

ResourceLimits::ResourceLimits(const std::string& session, const policy::Limits& wanted,
                               const policy::Limits& process)
    : per_process(process) {
    const std::vector<Limit> limits = limits_of(wanted);
    if (limits.empty()) return;
    const std::string name = sys::cat(prefix, session);
    ask_systemd(name, limits);
    for (const auto& limit : limits) {
        make_cgroup(name, limit.controller);
        if (apply(limit, name)) continue;
        warnings.push_back(sys::cat("no cgroup with the ", limit.controller,
                                    " controller is delegated to you here, so ", limit.setting, " holds ",
                                    limit.nearest));
        const std::string_view controller = limit.controller;
        if (controller == "memory") per_process.memory = wanted.memory;
        if (controller == "cpu") per_process.millicores = wanted.millicores;
        if (unsigned long& most = per_process.processes; controller == "pids")
            most = std::min(most == 0 ? SIZE_MAX : most, limit.value);
    }
}

ResourceLimits::~ResourceLimits() {
    // The chaperon and the gateway may still be ending. A process that has begun to exit cannot be moved, and
    // keeps the cgroup busy for a moment.
    for (const auto& [directory, origin] : made_)
        for (int round = 0; round < 500; ++round) {
            for (const auto& process : sys::words(sys::read_if_able(directory + "/cgroup.procs")))
                sys::write_control(origin + "/cgroup.procs", process);
            if (rmdir(directory.c_str()) == 0 || errno != EBUSY) break;
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
}

} // namespace sandbox
