#include "held/guard.hpp"

#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <sys/wait.h>

namespace held {
namespace {

using MountKind = policy::Mount::Kind;

} // namespace

sys::Strings take_warnings(Holding& holding, const std::string& project) {
    sys::Strings warnings(holding.warnings.begin(), holding.warnings.end());
    holding.warnings.clear();
    const std::vector<Change>& changes = holding.changes();
    if (changes.empty()) return warnings;
    const std::string first = changes[0].path();
    warnings.push_back(sys::cat(sys::counted(changes.size(), "change"), " to protected files ",
                                changes.size() == 1 ? "waits" : "wait", " for you (",
                                first.starts_with(project + "/") ? first.substr(project.size() + 1) : first,
                                changes.size() == 1 ? "" : ", ...", "); run: agent-sandbox review"));
    return warnings;
}

Guard::Guard(const policy::Session& session, const policy::Plan& plan, std::chrono::seconds search_time)
    : holding_(session, plan), project_(session.project),
      socket_(sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK)) {
    if (session.policy.list("protected_paths").empty()) return;
    holding_.reconcile();
    std::map<std::string, std::string> covered;
    for (const auto& mount : plan.layout.mounts) {
        if (mount.kind == MountKind::held) {
            bool has_copy = false;
            const std::string error = sys::error_of([&] { has_copy = holding_.provide_copy(mount.path); });
            if (!has_copy) without_copy_.push_back(mount.path);
            if (!error.empty())
                holding_.warnings.insert(
                    sys::cat(mount.path, " is read-only, since it has no copy: ", error));
            for (const char* name : {"worktrees", "node_modules"})
                if (const std::string path = sys::under(mount.path, name);
                    has_copy && plan.layout.mount_of(path)->path == path)
                    sys::error_of([&] { open_parent(sys::cat(mount.source, "/", name, "/name")); });
        }
        if (mount.kind == MountKind::held ||
            (mount.kind == MountKind::read_only && holding_.visited().contains(mount.path)))
            covered[mount.path] = lasting_identity(mount.path);
    }
    if (const std::string error = sys::error_of([&] { holding_.leases.open(covered); }); !error.empty())
        holding_.warnings.insert("other sandboxes cannot know of this one: " + error);
    warnings = take_warnings(holding_, project_);
    child_ = sys::fork_connected([&](int supervisor) {
        sys::detach({supervisor, socket_.get(), holding_.leases.descriptor()});
        sys::rename_process("guard");
        sys::check(chdir("/"), "cannot enter /");
        return serve(holding_, session, plan, supervisor, socket_.get(), search_time);
    });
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
            holding_.reconcile();
            holding_.leases.close();
        });
        !error.empty())
        holding_.warnings.insert("cannot check the protected paths: " + error);
    return take_warnings(holding_, project_);
}

} // namespace held
