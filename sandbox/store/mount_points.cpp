#include "sandbox/store/mount_points.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Kind = policy::Mount::Kind;

// Of what the mount needs at its place; 0 for nothing.
mode_t type_of(const policy::Mount& mount) {
    if (mount.kind == Kind::copy || mount.kind == Kind::lasting_copy) return 0;
    if (mount.kind == Kind::link) return S_IFLNK;
    if (mount.kind == Kind::text || mount.kind == Kind::copy_over) return S_IFREG;
    if (!mount.shows_host() && mount.kind != Kind::device) return S_IFDIR;
    struct stat status{};
    if (lstat(mount.source.c_str(), &status) < 0) return 0;
    return S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG;
}

void make_node(const sys::Fd& directory, const std::string& name, mode_t type,
               const std::string& target = {}) {
    if (const auto present = sys::status_in(directory.get(), name)) {
        const bool fits =
            (present->st_mode & S_IFMT) == type &&
            (type != S_IFLNK || sys::read_link(sys::under(sys::fd_path(directory.get()), name)) == target);
        if (fits) return;
        // An empty one is likely to be the mount point of an earlier sandbox.
        const bool is_empty_file = S_ISREG(present->st_mode) && present->st_size == 0;
        if (unlinkat(directory.get(), name.c_str(), is_empty_file ? 0 : AT_REMOVEDIR) < 0)
            sys::move_aside(directory.get(), name);
    }
    int result = 0;
    if (type == S_IFLNK)
        result = symlinkat(target.c_str(), directory.get(), name.c_str());
    else
        result = type == S_IFDIR ? mkdirat(directory.get(), name.c_str(), 0755)
                                 : mknodat(directory.get(), name.c_str(), S_IFREG | 0644, 0);
    if (result < 0 && errno != EEXIST) sys::fail_errno("cannot make ", name);
}

} // namespace

sys::Fd clear_way(const sys::Fd& root, const std::string& path) {
    sys::Fd at = sys::open_exact(root.get(), "/");
    for (const auto& name : sys::components(path)) {
        sys::Fd found(openat(at.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (!found) make_node(at, name, S_IFDIR);
        at = found ? std::move(found) : sys::open_exact(at.get(), name);
        if (const mode_t mode = sys::status_of(at.get()).st_mode; (mode & S_IRWXU) != S_IRWXU)
            chmod(sys::fd_path(at.get()).c_str(), (mode | S_IRWXU) & ALLPERMS);
    }
    return at;
}

void make_mount_points(const policy::Layout& layout) {
    std::map<std::string, const policy::Mount*> earlier;
    std::map<std::string, sys::Fd> directories;
    for (const auto& mount : layout.mounts) {
        std::string path = sys::parent(mount.path);
        while (path != "/" && !earlier.contains(path)) path = sys::parent(path);
        earlier[mount.path] = &mount;
        const policy::Mount* above = path == "/" ? nullptr : earlier[path];
        if (above == nullptr || !above->is_private() || !above->source.starts_with('/')) continue;
        const mode_t type = type_of(mount);
        if (type == 0) continue;
        sys::with_context(sys::cat("cannot prepare ", mount.path, " in ", above->source), [&] {
            sys::Fd& directory = directories[sys::parent(mount.path)];
            if (!directory)
                directory =
                    clear_way(sys::open_exact(above->source), sys::parent(mount.path).substr(path.size()));
            make_node(directory, sys::leaf(mount.path), type, mount.source);
        });
    }
}

} // namespace sandbox
