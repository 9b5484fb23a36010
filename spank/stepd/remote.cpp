#include "spank/stepd/remote.hpp"

#include "build_config.hpp"
#include "policy/wire/job.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/confine/landlock.hpp"
#include "spank/protocol.hpp"
#include "spank/stepd/fork_hooks.hpp"
#include "spank/stepd/job_space.hpp"
#include "spank/stepd/selection.hpp"
#include "spank/stepd/step_facts.hpp"
#include "spank/stepd/task.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace spank::remote {
namespace {

// The user can stop the supervisor, and Slurm drains a node whose step has not ended a minute after it was
// cancelled.
constexpr std::chrono::seconds time_to_answer{35}, time_for_message{5}, time_to_end{5};

struct State {
    bool wanted = false;
    std::string error;
    StepRequest request;
    sys::Fd supervisor, monitor;
    pid_t starter = 0;  // it starts the root monitor, and ends
    sys::Fd own_mounts; // while this thread is in the log view
    sys::Message reply;
    std::chrono::milliseconds time_left = time_to_answer; // for all answers together
};
State state; // NOLINT(*-avoid-non-const-global-variables): Slurm's hooks carry no state

// Runs STEP if this step is to be confined.
int keep_first_error(const auto& step) noexcept {
    const std::string error = state.wanted ? sys::error_of(step) : "";
    if (state.error.empty()) state.error = error;
    return 0;
}

std::optional<sys::Message> answer_on(const sys::Fd& socket) {
    const auto began = std::chrono::steady_clock::now();
    const bool answered = sys::wait_readable({socket.get()}, state.time_left).has_value();
    state.time_left -=
        std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - began);
    if (!answered) sys::fail("the sandbox was not built after ", time_to_answer.count(), " seconds");
    return sys::receive_message(socket.get());
}

// The timeouts are needed because the user can stop the process at the other end, in the middle of a message.
std::pair<sys::Fd, sys::Fd> sockets_with_timeout() {
    auto sockets = sys::socket_pair();
    const timeval limit{time_for_message.count(), 0};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
        sys::check(setsockopt(sockets.first.get(), SOL_SOCKET, option, &limit, sizeof limit),
                   "cannot set a time limit");
    return sockets;
}

// Switches the mount namespace of this thread alone.
void switch_mounts(const sys::Fd& mounts) {
    sys::check(unshare(CLONE_FS), "cannot part from slurmstepd's other threads");
    sys::check(setns(mounts.get(), CLONE_NEWNS), "cannot switch slurmstepd's mount namespace");
}

// With --pty, slurmstepd holds the task's terminal.
std::string step_terminal() {
    for (const int fd : sys::open_descriptors())
        if (const auto name = sys::read_link(sys::fd_path(fd));
            name && name->starts_with("/dev/pts/") && fd > STDERR_FILENO)
            return *name;
    return {};
}

// The ports on which slurmstepd listens on the loopback, as its PMIx server does.
std::vector<std::uint16_t> loopback_ports() {
    std::vector<std::uint16_t> ports;
    for (const int fd : sys::open_descriptors())
        if (const auto local = sys::local_endpoint(fd); local && local->address.is_loopback() &&
                                                        !local->address.is_unspecified() &&
                                                        sys::option_of(fd, SO_ACCEPTCONN) != 0)
            ports.push_back(local->port);
    return ports;
}

int build() noexcept {
    keep_first_error([] {
        if (state.starter > 0) waitpid(std::exchange(state.starter, 0), nullptr, 0);
        // Slurm is in the working directory by now.
        state.request.directory = sys::read_link("/proc/thread-self/cwd").value_or("");
        if (state.own_mounts) switch_mounts(std::exchange(state.own_mounts, {}));
        if (!state.error.empty()) return;
        if (state.request.script.empty()) state.request.terminal = step_terminal();
        state.request.slurm_ports = loopback_ports();
        sys::send_if_open(state.supervisor.get(), state.request);
        auto reply = answer_on(state.supervisor);
        if (!reply) sys::fail("the step's supervisor ended unexpectedly");
        state.reply = std::move(*reply);
        // MPI ranks read each other's memory, so they must share one Landlock domain. They inherit it from
        // this thread.
        if (!state.request.one_task) sandbox::scope_abstract_sockets();
    });
    return state.reply.fds.size() == sandbox::namespace_count ? state.reply.fds[sandbox::pid_namespace].get()
                                                              : -1;
}

// At this point these two variables still have the submitter's values. Slurm replaces them just before it
// starts a task.
sys::Environment environment_on_node(spank_t handle) {
    sys::Environment environment = environment_of(handle);
    for (const char* name : {"SLURM_CONF", "SLURMD_NODENAME"}) {
        environment.erase(name);
        if (const char* value = getenv(name)) environment[name] = value;
    }
    return environment;
}

StepRequest request_for(spank_t handle, const Site& site, const std::string& ticket) {
    StepRequest request;
    request.ticket = ticket;
    request.environment = environment_on_node(handle);
    // Slurm has not told the working directory yet.
    if (ticket.empty())
        request.directory =
            is_batch(handle) ? ask_controller(handle).directory : sys::lookup(request.environment, "PWD");
    request.job = std::to_string(item_of(handle, S_JOB_ID));
    request.step = std::to_string(item_of(handle, S_JOB_STEPID));
    request.script = script_of(handle);
    request.one_task = item_of(handle, S_JOB_LOCAL_TASK_COUNT) == 1;
    request.fabric = site.fabric;
    request.has_other_task_hooks = has_other_task_hooks();
    return request;
}

void start_step_program(spank_t handle, const std::string& scratch) {
    // A chaperon's job needs no log view, since the job entry opens its logs inside.
    const MonitorRequest for_monitor{item_of<uid_t>(handle, S_JOB_UID), groups_of(handle),
                                     !policy::is_from_chaperon(state.request.environment), scratch};
    auto [supervisor, supervisors_end] = sockets_with_timeout();
    auto [monitor, monitors_end] = sockets_with_timeout();
    auto [view, views_end] = sockets_with_timeout();
    state.starter = sys::spawn({sys::cat(build::installed_programs, "/step"),
                                {"agent-sandbox", "supervise"},
                                {},
                                {-1, -1, -1, supervisors_end.get(), monitors_end.get(), views_end.get()}});
    for (sys::Fd* end : {&supervisors_end, &monitors_end, &views_end}) end->close();
    state.supervisor = std::move(supervisor);
    state.monitor = std::move(monitor);
    // If the step program has failed, it has sent its error, which is read later.
    sys::send_if_open(state.monitor.get(), for_monitor);
    if (!for_monitor.wants_view) return;
    sys::send_if_open(state.supervisor.get(), state.request);
    if (const auto answer = answer_on(view); answer && !answer->fds.empty()) {
        state.own_mounts = sys::open_file("/proc/thread-self/ns/mnt", O_RDONLY);
        switch_mounts(answer->fds[0]);
    }
}

// slurmstepd runs the site's TaskEpilog outside, with its own copy of the environment, where BASH_ENV or
// LD_PRELOAD would run the agent's code. The tasks have their copies already.
void clear_epilogs_environment(spank_t handle) {
    const sys::Strings kept =
        sys::words("SLURM_ARRAY_ SLURM_CLUSTER_NAME SLURM_CPUS_ SLURM_GPUS SLURM_HET_ SLURM_JOB "
                   "SLURM_MEM_ SLURM_NNODES SLURM_NODELIST SLURM_NTASKS SLURM_RESTART_COUNT "
                   "SLURM_STEP SLURM_SUBMIT_ SLURMD_NODENAME");
    for (const auto& variable : environment_of(handle))
        if (std::ranges::none_of(kept,
                                 [&](const auto& prefix) { return variable.first.starts_with(prefix); }))
            spank_unsetenv(handle, variable.first.c_str());
    spank_setenv(handle, "PATH", host::default_path, 1);
    if (const char* conf = getenv("SLURM_CONF")) spank_setenv(handle, "SLURM_CONF", conf, 1);
    if (state.request.directory != slurm::given_directory)
        spank_setenv(handle, "LD_PRELOAD", sys::cat(build::installed_programs, "/leave_directory.so").c_str(),
                     1);
}

// On a full disk the step goes without, since a job that needs no temporary files would run there outside.
std::string scratch_for(spank_t handle, const Site& site) try {
    return JobSpace(handle).scratch(site.scratch, groups_of(handle)[0]);
} catch (const sys::Error& error) {
    if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
    state.request.lacks_room = true;
    return {};
}

} // namespace

int start(spank_t handle, std::span<char*> arguments) noexcept {
    state.wanted = true;
    return keep_first_error([&] {
        state.wanted = !is_extern(handle);
        if (!state.wanted) return;
        const Site site(arguments);
        const auto ticket = select_step(handle, site);
        state.wanted = ticket.has_value();
        if (!ticket) return;
        sys::error_of(JobSpace::remove_ended);
        watch_forks(build);
        state.request = request_for(handle, site, *ticket);
        // The step program starts even if this fails, since Slurm opens the logs anyway, and must do so in
        // the log view.
        std::string scratch;
        keep_first_error([&] { scratch = scratch_for(handle, site); });
        start_step_program(handle, scratch);
    });
}

int expect_tasks(spank_t handle) noexcept {
    return keep_first_error([&] {
        begin_task_forks();
        state.request.environment = environment_on_node(handle);
    });
}

int prepare_entry() noexcept { return keep_first_error(sys::keep_capabilities); }

int attach_programs(spank_t handle) noexcept {
    if (!state.wanted) return 0;
    end_task_forks();
    try {
        if (item_of<int>(handle, S_TASK_ID) == 0) clear_epilogs_environment(handle);
        if (!state.error.empty() || state.reply.fds.empty()) return 0;
        sys::send(state.monitor.get(), item_of<pid_t>(handle, S_TASK_PID));
        const auto answer = answer_on(state.monitor);
        if (!answer || !answer->bytes.empty())
            sys::fail(answer ? answer->bytes : "the step's root monitor ended unexpectedly");
    } catch (const std::exception& error) {
        slurm_error("agent-sandbox: %s", error.what()); // the task's own check for the BPF programs will fail
    }
    return 0;
}

int confine(spank_t handle) noexcept {
    const bool has_sandbox = state.reply.fds.size() == sandbox::namespace_count;
    keep_first_error([&] {
        if (!state.error.empty()) return;
        if (state.reply.bytes.empty())
            sys::fail("Slurm started the task in a way that the plugin does not know");
        confine_task(handle, state.request, sys::decode<StepReply>(state.reply.bytes),
                     std::move(state.reply.fds));
    });
    if (state.error.empty()) return 0;
    sys::report(state.error);
    sys::error_of([&] { report_refusal(handle, state.error, has_sandbox); });
    // This is the task's own process. Slurm would ignore a failure if plugstack.conf called us optional.
    _exit(EXIT_FAILURE);
}

int finish() noexcept {
    return keep_first_error([] {
        end_task_forks();
        state.reply.fds.clear();
        for (sys::Fd* socket : {&state.supervisor, &state.monitor})
            if (*socket) sys::shut_down_and_wait(std::exchange(*socket, {}).get(), time_to_end);
        if (state.own_mounts) switch_mounts(state.own_mounts);
    });
}

} // namespace spank::remote
