// Whoever uses a directory holds a shared lock on it, and whoever removes it an exclusive one.
#include "sandbox/backends/temporary_directory.hpp"

#include "host/paths.hpp"
#include "policy/config/slurm_clients.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <thread>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr std::string_view job_prefix = "job.";
constexpr const char* watcher_lock = "watcher";

// Hosts may share the directory that holds these.
std::string own_suffix() { return "@" + sys::host_name(); }

sys::Fd locked(const sys::Fd& roots, const std::string& name, int how) {
    sys::Fd directory(openat(roots.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (directory && flock(directory.get(), how) < 0) directory.close();
    return directory;
}

// Whether the job's steps have left nothing for the next one.
bool is_unused(const sys::Fd& roots, const std::string& name) try {
    const sys::Fd directory = sys::open_exact(roots.get(), name);
    return std::ranges::all_of(sys::names_in(directory.get()), [&](const std::string& part) {
        return sys::names_in(sys::open_exact(directory.get(), part).get()).empty();
    });
} catch (const sys::Error&) {
    return false;
}

class Janitor {
public:
    Janitor(const sys::Fd& roots, const policy::Session& session)
        : roots_(roots), squeue_(session.slurm_programs.empty() ? "" : session.slurm_programs + "/squeue"),
          environment_(policy::site_variables(sys::current_environment())) {
        environment_["LD_LIBRARY_PATH"] = sys::join(session.slurm_libraries, ":");
    }

    [[nodiscard]] bool is_free(const std::string& name) const {
        return static_cast<bool>(locked(roots_, name, LOCK_EX | LOCK_NB));
    }

    // Fails if it is in use. It is renamed first, so that a step which starts meanwhile gets a new one.
    [[nodiscard]] bool remove(const std::string& name) const {
        const sys::Fd lock = locked(roots_, name, LOCK_EX | LOCK_NB);
        if (!lock) return errno == ENOENT;
        const std::string doomed = sys::random_token() + own_suffix();
        if (renameat(roots_.get(), name.c_str(), roots_.get(), doomed.c_str()) < 0) return errno == ENOENT;
        // After a kill, the sandbox's processes may still be writing for a moment.
        for (int attempt = 0; attempt < 10 && !sys::remove_tree(roots_.get(), doomed); ++attempt)
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        return true;
    }

    void remove_abandoned() const {
        for (const auto& name : sys::names_in(roots_.get())) {
            if ((sys::includes(name, '@') && !name.ends_with(own_suffix())) || !is_free(name)) continue;
            if (!name.starts_with(job_prefix) || (watch(name) && has_ended(name))) (void)remove(name);
        }
    }

    // One janitor for each job and node asks Slurm, at growing intervals. Slurm may kill it with its step.
    void remove_later(const std::string& name) const {
        constexpr std::chrono::seconds longest_pause{120};
        const sys::Fd lock = watch(name);
        for (std::chrono::seconds pause{1}; lock && sys::status_of(lock.get()).st_nlink > 0;
             pause = std::min(pause * 2, longest_pause)) {
            std::this_thread::sleep_for(pause);
            if (is_free(name) && (!name.starts_with(job_prefix) || has_ended(name)) && remove(name)) return;
        }
    }

private:
    // Empty if another janitor is watching.
    [[nodiscard]] sys::Fd watch(const std::string& name) const {
        sys::Fd file(
            openat(roots_.get(), sys::under(name, watcher_lock).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
        if (file && flock(file.get(), LOCK_EX | LOCK_NB) < 0) file.close();
        return file;
    }

    [[nodiscard]] bool has_ended(const std::string& name) const {
        if (squeue_.empty()) return false;
        const std::string job = sys::before(name.substr(job_prefix.size()), '@');
        const sys::Strings words{"squeue", "--noheader",
                                 "--states=RUNNING,SUSPENDED,STOPPED,CONFIGURING,RESIZING,SIGNALING",
                                 "--format=%A", "--jobs=" + job};
        const auto [process, status, text] =
            sys::run_and_capture({squeue_, words, environment_, {-1, sys::captured, sys::captured}});
        return status == 0 ? !sys::is_one_of(job, sys::replace_all(text, "\n", " "))
                           : sys::includes(text, "Invalid job id");
    }

    const sys::Fd& roots_;
    std::string squeue_;
    sys::Environment environment_;
};

} // namespace

bool has_room(const std::string& directory) {
    constexpr unsigned long enough = 16;
    struct statfs filesystem{};
    // A file system without a limit reports a total of zero.
    return statfs(directory.c_str(), &filesystem) == 0 &&
           (filesystem.f_blocks == 0 || filesystem.f_bavail >= enough) &&
           (filesystem.f_files == 0 || filesystem.f_ffree >= enough);
}

std::string temporary_path(const std::string& job) {
    const std::string name =
        (sys::to_number(job) ? sys::cat(job_prefix, job) : sys::random_token()) + own_suffix();
    // An earlier step has chosen, and the job itself may have filled that disk since.
    for (const auto& parent : sys::words(job.empty() ? "" : "/tmp /var/tmp")) {
        const std::string roots = host::roots_directory(getuid(), parent);
        if (struct stat status{}; lstat(roots.c_str(), &status) == 0 && status.st_uid == getuid() &&
                                  access(sys::under(roots, name).c_str(), F_OK) == 0)
            return sys::under(roots, name);
    }
    for (const char* parent : {"/tmp", "/var/tmp"}) {
        const std::string roots = host::roots_directory(getuid(), parent);
        struct statfs filesystem{};
        struct stat status{};
        if (statfs(parent, &filesystem) == 0 && filesystem.f_type != TMPFS_MAGIC &&
            std::cmp_not_equal(filesystem.f_type, RAMFS_MAGIC) && has_room(parent) &&
            access(parent, W_OK) == 0 && !sys::read_link(parent) &&
            (lstat(roots.c_str(), &status) < 0 || status.st_uid == getuid()))
            return sys::under(roots, name);
    }
    return job.empty() || !has_room("/tmp") ? "" : sys::under(host::roots_directory(getuid()), name);
}

TemporaryDirectory::TemporaryDirectory(const std::string& path, const policy::Session& session,
                                       bool is_last) {
    const sys::Fd roots = sys::open_private_directory(sys::parent(path));
    const std::string name = sys::leaf(path);
    sys::Fd own;
    // A janitor may be removing it at this very moment.
    while (!own || !sys::is_same_file(own.get(), path)) {
        if (mkdirat(roots.get(), name.c_str(), 0700) < 0 && errno != EEXIST)
            sys::fail_errno("cannot make ", path);
        own = locked(roots, name, LOCK_SH);
        if (!own && errno != ENOENT) sys::fail_errno("cannot lock ", path);
    }
    janitor_ = sys::fork_connected([&](int owner) {
        const Janitor janitor(roots, session);
        sys::detach({owner, roots.get(), own.get()});
        sys::rename_process("janitor");
        sys::check(chdir("/"), "cannot enter /");
        janitor.remove_abandoned();
        sys::wait_readable({owner});
        own.close();
        const bool is_done =
            (is_last || !name.starts_with(job_prefix) || is_unused(roots, name)) && janitor.remove(name);
        close(owner);
        if (!is_done) janitor.remove_later(name);
        return 0;
    });
}

// A large tree is removed in the background.
TemporaryDirectory::~TemporaryDirectory() {
    sys::error_of([&] { sys::shut_down_and_wait(janitor_.socket.get(), std::chrono::seconds(2)); });
    waitpid(janitor_.process, nullptr, WNOHANG);
}

} // namespace sandbox
