#include "sandbox/backends/fallback/host_root.hpp"

#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace sandbox {
namespace {

namespace fs = std::filesystem;
using Kind = policy::Mount::Kind;

sys::Fd locked(const std::string& directory, int how) {
    sys::Fd fd(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd && flock(fd.get(), how) < 0) fd.close();
    return fd;
}

// Some tools leave read-only directories in their caches.
void remove_tree(const std::string& path) noexcept {
    std::error_code failure;
    for (fs::recursive_directory_iterator entry(path, failure), end; !failure && entry != end;
         entry.increment(failure))
        if (fs::is_directory(entry->symlink_status(failure)))
            fs::permissions(*entry, fs::perms::owner_all,
                            fs::perm_options::replace | fs::perm_options::nofollow, failure);
    fs::remove_all(path, failure);
}

} // namespace

sys::Fd open_private_directory(const std::string& path) {
    sys::make_directories(path, 0700);
    sys::Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!directory || sys::status_of(directory.get()).st_uid != getuid() ||
        (sys::status_of(directory.get()).st_mode & 077) != 0)
        sys::fail(path, " must be a directory that is yours alone; remove it, or ask the admin to");
    return directory;
}

HostRoot::HostRoot(std::string path) : path_(std::move(path)) {
    const std::string roots = sys::parent(path_);
    const sys::Fd turn = open_private_directory(roots);
    sys::check(flock(turn.get(), LOCK_EX), "cannot lock ", roots);
    for (const auto& name : sys::list_directory(roots))
        if (locked(sys::under(roots, name), LOCK_EX | LOCK_NB)) remove_tree(sys::under(roots, name));
    sys::check(mkdir(path_.c_str(), 0700), "cannot make ", path_);
    lock_ = locked(path_, LOCK_EX);
}

HostRoot::~HostRoot() { remove_tree(path_); }

// Nothing runs in the sandbox yet, and the plan puts nothing below a link.
void HostRoot::add(const policy::Mount& file) const {
    const std::string path = path_ + file.path;
    try {
        sys::make_directories(
            file.kind == Kind::scratch || file.kind == Kind::sealed ? path : sys::parent(path), 0700);
        if (file.kind == Kind::link)
            sys::check(symlink(file.source.c_str(), path.c_str()), "cannot make a link");
        if (file.kind == Kind::text) write_text(file.source, path);
        if (file.kind == Kind::copy || file.kind == Kind::copy_over)
            write_copy(sys::open_exact(file.source), file, path);
    } catch (const sys::Error& error) {
        rethrow_unless_optional(file, error);
    }
}

void HostRoot::add(const Endpoint& endpoint) const {
    sys::make_directories(sys::parent(path_ + endpoint.path), 0700);
    sys::listen_at(endpoint.socket, path_ + endpoint.path);
}

} // namespace sandbox
