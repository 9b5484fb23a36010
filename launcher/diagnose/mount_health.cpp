// Finds the network and FUSE mounts that do not answer, each in a child that can be killed.
#include "launcher/diagnose/findings.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/mounts.hpp"
#include "sys/process.hpp"

#include <csignal>

#include <sys/statvfs.h>
#include <sys/wait.h>

namespace launcher {
namespace {

constexpr std::chrono::seconds timeout{5};

bool has_server(const sys::MountPoint& mount) {
    return mount.type.starts_with("fuse.") ||
           sys::is_one_of(mount.type, "9p afs beegfs ceph cifs fuse gpfs lustre nfs nfs4 panfs smb3 wekafs");
}

struct Question {
    std::string path;
    sys::Fd done; // it closes when the child ends
    pid_t child;
};

// statvfs always asks the server.
Question ask(const std::string& path) {
    sys::Pipe pipe = sys::make_pipe();
    const pid_t child = sys::fork_child([&] {
        sys::close_others({pipe.write.get()});
        sys::silence_stdio();
        struct statvfs answer{};
        return statvfs(path.c_str(), &answer) == 0 ? 0 : errno;
    });
    return {path, std::move(pipe.read), child};
}

} // namespace

Findings check_mounts(sys::Strings& hung) {
    sys::raise_soft_limits();
    std::vector<Question> questions;
    for (const auto& mount : sys::own_mount_points())
        if (has_server(mount)) questions.push_back(ask(mount.path));
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    Findings findings;
    for (const auto& [path, done, child] : questions) {
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        if (!sys::wait_readable({done.get()}, std::max(left, std::chrono::milliseconds(0)))) {
            kill(child, SIGKILL);
            hung.push_back(path);
            findings.push_back({"mounts", Verdict::problem,
                                sys::cat(path, " is hung: no answer in ", timeout.count(), " seconds"),
                                "the admin can bring its server back; until then, grant nothing in it"});
        } else if (const int code = WEXITSTATUS(sys::wait_for(child));
                   code == ESTALE || code == ENOTCONN || code == EIO) {
            findings.push_back({"mounts", Verdict::problem,
                                sys::cat(path, " is stale: ", sys::describe_errno(code)),
                                "whoever mounted it can unmount it with umount -l, and mount it again"});
        }
    }
    if (findings.empty() && !questions.empty())
        findings.push_back(
            {"mounts", Verdict::ok, "the servers of " + sys::counted(questions.size(), "mount") + " answer"});
    return findings;
}

} // namespace launcher
