#include "sandbox/backends/fallback/fallback_backend.hpp"

#include "sandbox/backends/backend_choice.hpp"
#include "sandbox/backends/fallback/translation.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/capture/foreign_namespaces.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

using policy::BackendKind;
using Kind = policy::Mount::Kind;

// The backend stays in our process group, so that the command can use the terminal. So it must block the
// signals that are meant for the command.
int exec_backend(const sys::Strings& words, const std::map<int, int>& descriptors) {
    sys::block_relayed_signals();
    sys::renumber_descriptors(descriptors);
    sys::check(chdir("/"), "cannot enter /");
    errno = sys::execute(words, {});
    sys::fail_errno("cannot run ", words[0]);
}

} // namespace

std::string own_pid_namespace() { return sys::read_link("/proc/self/ns/pid").value_or(""); }

FallbackBackend::FallbackBackend(const policy::Session& session, const policy::Plan& plan)
    : session_(session), plan_(plan), files_(plan.root, session) {
    if (!plan.store.view.empty()) view_.emplace(plan);
}

void FallbackBackend::start_building(policy::Layout layout, bool /*private_ipc*/,
                                     const std::vector<Endpoint>& endpoints) {
    for (const auto& file : layout.mounts)
        if (policy::relocates(plan_.backend) || file.kind == Kind::text || file.kind == Kind::copy ||
            file.kind == Kind::copy_over)
            files_.add(file);
    for (const auto& endpoint : endpoints) files_.add(endpoint);
    if (view_) view_->link_lasting_entries();
    const std::string home = std::filesystem::weakly_canonical(session_.home);
    sys::Strings missing;
    expectations_ = expectations_of(plan_, home, missing);

    // A private directory cannot be mounted where the host's read-only one has no place for it.
    for (const auto& mount : plan_.layout.mounts)
        if (const policy::Mount* above =
                mount.optional ? plan_.layout.mount_of(sys::parent(mount.path)) : nullptr;
            above != nullptr && above->shows_host() && access(mount.path.c_str(), F_OK) < 0)
            missing.push_back(mount.path);
    if (policy::relocates(plan_.backend)) layout = plan_.layout;
    std::erase_if(layout.mounts,
                  [&](const policy::Mount& mount) { return sys::within_any(mount.path, missing); });

    const std::string program = program_of(plan_.backend, session_.policy);
    Translation translation;
    if (plan_.backend == BackendKind::bwrap) translation = for_bwrap(program, plan_, layout, endpoints);
    if (plan_.backend == BackendKind::firejail) translation = for_firejail(program, plan_, layout, home);
    translation.words.push_back(host::own_program("keeper"));
    if (!policy::provides(plan_.backend, "processes")) translation.words.emplace_back("reap");

    auto sockets = sys::socket_pair();
    std::map<int, int> descriptors{{keeper_socket, sockets.second.get()}};
    for (const auto& fd : translation.descriptors)
        descriptors.emplace(descriptors.rbegin()->first + 1, fd.get());
    (void)std::signal(SIGCHLD, SIG_DFL);
    process = sys::fork_child([&] { return exec_backend(translation.words, descriptors); });
    socket_ = std::move(sockets.first);
}

std::vector<sys::Fd> FallbackBackend::await_namespaces() {
    const std::string backend = policy::name_of(plan_.backend);
    auto reply = await_keeper(socket_.get());
    if (!reply)
        sys::fail(backend, " did not build the sandbox; `agent-sandbox doctor` lists the other backends");
    if (policy::provides(plan_.backend, "processes") && reply->bytes == own_pid_namespace())
        sys::fail(backend, " would have run the command unconfined, so nothing was run");
    if (plan_.backend == BackendKind::bwrap) mark_owner_of(reply->fds.at(1));
    root = policy::relocates(plan_.backend) ? sys::open_exact(plan_.root) : std::move(reply->fds.at(0));
    return {};
}

int FallbackBackend::run(const JoinInfo& join_info, const Invocation& invocation,
                         const std::vector<int>& inherited, const Waiter& wait) {
    KeeperRequest request{join_info.confinement, invocation, inherited};
    request.confinement.expectations = expectations_;
    const sys::Fd signals = sys::watch_signals(sys::relayed_signals());
    sys::send(socket_.get(), request, inherited);
    const auto status = forward_signals(socket_.get(), signals.get(), wait);
    end();
    reclaim_terminal();
    return status.value_or(SIGKILL);
}

void FallbackBackend::end() noexcept {
    if (process == 0) return;
    sys::shut_down_and_wait(socket_.get(), std::chrono::seconds(10));
    kill(process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process, nullptr, 0));
    process = 0;
    if (view_) sys::guarded([&] { view_->keep_new_entries(); });
}

} // namespace sandbox
