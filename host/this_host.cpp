#include "host/this_host.hpp"

#include "build_config.hpp"
#include "host/munge.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace host {
namespace {

constexpr std::chrono::seconds timeout{20};

FileType type_of(mode_t mode) {
    if (S_ISDIR(mode)) return FileType::directory;
    if (S_ISREG(mode)) return FileType::file;
    if (S_ISLNK(mode)) return FileType::link;
    return S_ISCHR(mode) || S_ISBLK(mode) ? FileType::device : FileType::other;
}

Entry look_at(const std::string& path) {
    struct stat status{};
    if (lstat(path.c_str(), &status) < 0) {
        if (errno == ENOENT || errno == ENOTDIR) return {};
        if (errno == EACCES) return {FileType::forbidden};
        sys::fail_errno("cannot examine ", path);
    }
    // Entering a directory triggers its automount, which the sandbox could not do later.
    if (S_ISDIR(status.st_mode)) stat((path + "/.").c_str(), &status);
    const auto target = S_ISLNK(status.st_mode) ? sys::read_link(path) : "";
    if (!target) sys::fail_errno("cannot read the link ", path);
    return {type_of(status.st_mode), *target, status.st_uid, status.st_mode & ALLPERMS};
}

} // namespace

ThisHost::ThisHost(sys::Environment variables, Complaint on_hang)
    : watchdog_(timeout, [this, on_hang = std::move(on_hang)] {
          const std::scoped_lock lock(mutex_);
          on_hang(sys::cat("no answer from ", latest_, " after ", timeout.count(),
                           " seconds; if its mount is hung, take it out of the config or tell the admin"));
      }) {
    account = sys::current_account();
    groups = sys::current_groups();
    environment = std::move(variables);
    admin_directory = build::admin_directory;
    munge_socket = default_munge_socket();
    utsname system{};
    sys::check(uname(&system), "cannot identify the kernel");
    name = system.nodename;
    kernel_release = system.release;
}

ThisHost::ThisHost(sys::Environment variables)
    : ThisHost(std::move(variables), [](const std::string& message) { sys::report(message); }) {}

void ThisHost::touch(const std::string& what) const {
    const std::scoped_lock lock(mutex_);
    latest_ = what;
    watchdog_.note_progress();
}

Entry ThisFilesystem::inspect(const std::string& path) const {
    if (const auto found = seen_.find(path); found != seen_.end()) return found->second;
    if (const auto above = seen_.find(sys::parent(path));
        above != seen_.end() && above->second.type == FileType::missing)
        return {};
    touch(path);
    return seen_[path] = look_at(path);
}

std::optional<std::string> ThisFilesystem::read(const std::string& path, size_t limit) const {
    touch(path);
    const sys::Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
    sys::check(file.get(), "cannot read ", path);
    if (!S_ISREG(sys::status_of(file.get()).st_mode)) sys::fail("cannot read ", path, ": not a regular file");
    return sys::read_all(file.get(), limit, path);
}

std::string ThisFilesystem::read_exact(const std::string& path, size_t limit) const {
    touch(path);
    return sys::read_regular(sys::open_exact(path), limit, path);
}

sys::Strings ThisFilesystem::list(const std::string& path) const {
    touch(path);
    return sys::list_directory(path);
}

// The directory's own record of each type spares a look at each entry.
std::map<std::string, FileType> ThisFilesystem::list_types(const std::string& path) const {
    touch(path);
    std::map<std::string, FileType> types;
    for (const auto& [entry, mode] : sys::list_modes(path))
        types[entry] = mode == 0 ? inspect(sys::under(path, entry)).type : type_of(mode);
    return types;
}

bool ThisFilesystem::can_write(const std::string& path) const {
    touch(path);
    return access(path.c_str(), W_OK | X_OK) == 0;
}

} // namespace host
