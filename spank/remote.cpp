#include "spank/remote.hpp"

#include "build_config.hpp"
#include "policy/ticket.hpp"
#include "sandbox/keeper.hpp"
#include "spank/birth.hpp"
#include "spank/protocol.hpp"
#include "spank/submitter.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <span>

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

namespace spank::remote {
namespace {

// From slurm.h, which the plugin otherwise does not need.
constexpr std::uint32_t batch_step = 0xfffffffb, extern_step = 0xfffffffc;
constexpr std::chrono::seconds time_to_build{60}, time_to_end{5};

struct State {
    bool wanted = false;
    bool entered = false;
    std::string error;
    sys::Fd socket;
    sys::Message reply;
};
State state; // NOLINT(*-avoid-non-const-global-variables): Slurm's hooks carry no state

int attempt(const auto& step) noexcept {
    try {
        if (state.wanted && state.error.empty()) step();
    } catch (const std::exception& error) {
        state.error = error.what();
    }
    return 0;
}

void get_item(spank_t handle, spank_item_t item, auto*... values) {
    if (spank_get_item(handle, item, values...) != ESPANK_SUCCESS)
        sys::fail("Slurm would not tell item ", static_cast<int>(item), " of the step");
}

template <class T>
T item_of(spank_t handle, spank_item_t item) {
    T value{};
    get_item(handle, item, &value);
    return value;
}

void start_step_program(spank_t handle) {
    sys::Strings arguments{"agent-sandbox", "supervise", std::to_string(item_of<uid_t>(handle, S_JOB_UID)),
                           std::to_string(item_of<gid_t>(handle, S_JOB_GID))};
    gid_t* groups = nullptr;
    int count = 0;
    get_item(handle, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
    for (int i = 0; i < count; ++i) arguments.push_back(std::to_string(groups[i]));
    auto [ours, theirs] = sys::socket_pair();
    sys::wait_for(sys::spawn({build::step_program, arguments, {}, {-1, -1, -1, theirs.get()}}));
    state.socket = std::move(ours);
}

// With --pty, slurmstepd holds the task's terminal by now.
std::string step_terminal() {
    for (const int fd : sys::open_descriptors())
        if (const auto name = sys::read_link(sys::fd_path(fd));
            name && name->starts_with("/dev/pts/") && fd > STDERR_FILENO)
            return *name;
    return {};
}

StepRequest request_for(spank_t handle, std::uint32_t tasks) {
    const auto step = item_of<std::uint32_t>(handle, S_JOB_STEPID);
    int count = 0;
    char** arguments = nullptr;
    get_item(handle, S_JOB_ARGV, &count, &arguments);
    return {sys::to_environment(item_of<char**>(handle, S_JOB_ENV)),
            std::to_string(item_of<std::uint32_t>(handle, S_JOB_ID)),
            std::to_string(step),
            step == batch_step && count > 0 ? arguments[0] : "",
            step_terminal(),
            tasks == 1};
}

// Slurm falls back to /tmp without a word to the submitter if the directory is not in the sandbox.
void check_directory(const sys::Environment& environment) {
    if (sys::current_directory() == "/tmp" && sys::lookup(environment, "PWD") != "/tmp")
        sys::fail("the job's working directory is not in the sandbox; work in the project, or name the "
                  "project with --agent-sandbox=DIR");
}

void apply_variables(spank_t handle, const policy::Variables& variables) {
    for (const auto& name : variables.removed)
        if (spank_unsetenv(handle, name.c_str()) != ESPANK_SUCCESS) sys::fail("cannot remove $", name);
    for (const auto& [name, value] : variables.set)
        if (spank_setenv(handle, name.c_str(), value.c_str(), 1) != ESPANK_SUCCESS)
            sys::fail("cannot set $", name);
}

void confine_task(spank_t handle) {
    const auto reply = sys::decode<StepReply>(state.reply.bytes);
    if (!state.entered) sys::fail(reply.error.empty() ? "the task did not enter its sandbox" : reply.error);
    sandbox::confine(reply.confinement);
    if (reply.from_chaperon) {
        const int proof =
            sys::memory_file(sandbox::proof_name, sys::encode(reply.confinement.variables)).release();
        sys::check(fcntl(proof, F_SETFD, 0), "cannot leave the proof of confinement");
        return;
    }
    check_directory(sys::to_environment(item_of<char**>(handle, S_JOB_ENV)));
    apply_variables(handle, reply.confinement.variables);
    if (item_of<std::uint32_t>(handle, S_TASK_GLOBAL_ID) == 0)
        for (const auto& warning : reply.warnings) sys::report("warning: " + warning);
}

} // namespace

int start(spank_t handle, int count, char** arguments) noexcept {
    state.wanted = true;
    return attempt([&] {
        if (item_of<std::uint32_t>(handle, S_JOB_STEPID) == extern_step) {
            state.wanted = false;
            return;
        }
        // The admin may have meant to confine every job.
        for (const std::string_view argument : std::span(arguments, static_cast<size_t>(count)))
            if (argument != "mode=opt-in")
                sys::fail("plugstack.conf: agent_sandbox.so does not take \"", argument,
                          "\"; tell the admin");
        char first = 0;
        state.wanted =
            option_given() || spank_getenv(handle, policy::ticket_variable, &first, 1) != ESPANK_ENV_NOEXIST;
        if (state.wanted) start_step_program(handle);
    });
}

int build(spank_t handle) noexcept {
    return attempt([&] {
        const auto tasks = item_of<std::uint32_t>(handle, S_JOB_LOCAL_TASK_COUNT);
        sys::send(state.socket.get(), request_for(handle, tasks));
        if (!sys::wait_readable({state.socket.get()}, time_to_build))
            sys::fail("the sandbox was not built after ", time_to_build.count(), " seconds");
        auto reply = sys::receive_message(state.socket.get());
        if (!reply) sys::fail(build::step_program, " ended unexpectedly");
        state.reply = std::move(*reply);
        if (state.reply.fds.size() == sandbox::namespace_count)
            bear_children_in(state.reply.fds[sandbox::pid_namespace].get(), tasks);
    });
}

int enter() noexcept {
    return attempt([] {
        const std::vector<sys::Fd> namespaces = std::move(state.reply.fds);
        if (namespaces.size() != sandbox::namespace_count) return;
        if (sys::status_of(sys::open_file("/proc/self/ns/pid", O_RDONLY).get()).st_ino !=
            sys::status_of(namespaces[sandbox::pid_namespace].get()).st_ino)
            sys::fail("the task was not born in its sandbox's PID namespace");
        sys::check(setns(namespaces[sandbox::ipc_namespace].get(), CLONE_NEWIPC),
                   "cannot enter the sandbox's IPC namespace");
        sys::check(setns(namespaces[sandbox::mount_namespace].get(), CLONE_NEWNS),
                   "cannot enter the sandbox's mount namespace");
        state.entered = true;
    });
}

int confine(spank_t handle) noexcept {
    attempt([&] { confine_task(handle); });
    if (state.error.empty()) return 0;
    sys::report(state.error);
    return -1;
}

int finish() noexcept {
    state.error.clear();
    state.reply.fds.clear();
    return attempt([] {
        if (state.socket) sys::take_leave(state.socket.get(), time_to_end);
        state.socket.close();
    });
}

} // namespace spank::remote
