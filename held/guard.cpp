#include "held/guard.hpp"

#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <sys/wait.h>

namespace held {
namespace {

using MountKind = policy::Mount::Kind;

} // namespace

Guard::Guard(const policy::Session& session, const policy::Plan& plan, Work work)
    : holding_(session, plan), socket_(sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK)) {
    if (session.policy.list("protected_paths").empty()) return;
    holding_.reconcile();
    std::map<std::string, std::string> covered;
    for (const auto& mount : plan.layout.mounts) {
        if (mount.kind == MountKind::held) provide_copy(mount, plan.layout);
        if (mount.kind == MountKind::held ||
            (mount.kind == MountKind::read_only && holding_.visited.contains(mount.path)))
            sys::error_of([&] {
                // The sandbox could write a file under its other name.
                if (!read_files(mount.path, holding_.state.items.at(mount.path).accepted).has_other_names)
                    covered[mount.path] = lasting_identity(mount.path);
            });
    }
    // Without the lease, another sandbox's start would take this one's changes for the user's.
    sys::with_context("cannot record that a sandbox runs in the project (homes_dir names another place)",
                      [&] { holding_.leases.open(covered); });
    warnings = holding_.take_warnings();
    child_ = sys::fork_connected([&](int supervisor) {
        sys::detach({supervisor, socket_.get(), holding_.leases.descriptor()});
        sys::rename_process("guard");
        sys::check(chdir("/"), "cannot enter /");
        return serve(holding_, plan, supervisor, socket_.get(), work);
    });
}

void Guard::provide_copy(const policy::Mount& mount, const policy::Layout& layout) {
    bool has_copy = false;
    const std::string error = sys::error_of([&] {
        if (!holding_.provide_copy(mount.path)) return;
        for (const char* name : {"worktrees", "node_modules"})
            if (const std::string path = sys::under(mount.path, name); layout.mount_of(path)->path == path)
                open_directory(sys::under(mount.source, name));
        has_copy = true;
    });
    if (!has_copy) without_copy_.push_back(mount.path);
    if (!error.empty())
        holding_.warnings.insert(sys::cat(mount.path, " is read-only, since it has no copy: ", error));
}

void Guard::adjust(policy::Layout& layout) const {
    for (auto& mount : layout.mounts)
        if (mount.kind == MountKind::held && sys::contains(without_copy_, mount.path))
            mount = {MountKind::read_only, mount.path, mount.path, mount.reason, true};
}

void Guard::watch(pid_t keeper, const std::vector<int>& descriptors) const {
    if (child_.socket) sys::send(child_.socket.get(), static_cast<unsigned long>(keeper), descriptors);
}

sys::Strings Guard::finish() {
    if (!child_.socket) return {};
    sys::Strings result;
    shutdown(child_.socket.get(), SHUT_WR);
    if (sys::error_of([&] {
            result = sys::receive<sys::Strings>(child_.socket.get(), "the guard");
        }).empty()) {
        waitpid(child_.process, nullptr, WNOHANG);
        return result;
    }
    // The guard was killed.
    if (const std::string error = sys::error_of([&] {
            holding_.reconcile(true);
            holding_.leases.close();
        });
        !error.empty())
        holding_.warnings.insert("cannot check the protected paths: " + error);
    return holding_.take_warnings();
}

} // namespace held
