#include "sandbox/capture/ownership.hpp"

#include "sandbox/capture/caller_files.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <array>
#include <set>

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace sandbox {
namespace {

using seccomp::Notification;
constexpr gid_t unmapped = 65534;

enum class Action : std::uint8_t { chown, get_acl, set_acl };
enum class Naming : std::uint8_t { path, link, descriptor, at };

struct Shape {
    long number;
    Action action;
    Naming naming;

    // The first argument after those that name the file.
    [[nodiscard]] size_t rest() const { return naming == Naming::at ? 2 : 1; }
};

constexpr auto shapes = std::to_array<Shape>({
#ifdef SYS_chown
    {SYS_chown, Action::chown, Naming::path},
    {SYS_lchown, Action::chown, Naming::link},
#endif
    {SYS_fchown, Action::chown, Naming::descriptor},
    {SYS_fchownat, Action::chown, Naming::at},
    {SYS_getxattr, Action::get_acl, Naming::path},
    {SYS_lgetxattr, Action::get_acl, Naming::link},
    {SYS_fgetxattr, Action::get_acl, Naming::descriptor},
    {SYS_setxattr, Action::set_acl, Naming::path},
    {SYS_lsetxattr, Action::set_acl, Naming::link},
    {SYS_fsetxattr, Action::set_acl, Naming::descriptor},
});

const Shape* shape_of(const Notification& call) {
    const auto* found = std::ranges::find(shapes, call.number, &Shape::number);
    return found == shapes.end() ? nullptr : found;
}

sys::Fd file_of(const Notification& call, const Shape& shape) {
    switch (shape.naming) {
    case Naming::path: return find_at(call, AT_FDCWD, call.text(0), 0);
    case Naming::link: return find_at(call, AT_FDCWD, call.text(0), AT_SYMLINK_NOFOLLOW);
    case Naming::at: return find_at(call, call.argument(0), call.text(1), call.argument(4));
    default: return find_at(call, std::max(call.argument(0), -1), "", AT_EMPTY_PATH);
    }
}

// The user's groups that have no id inside.
std::set<gid_t> other_groups() {
    std::vector<gid_t> groups(static_cast<size_t>(sys::check(getgroups(0, nullptr), "getgroups")));
    sys::check(getgroups(static_cast<int>(groups.size()), groups.data()), "getgroups");
    std::erase(groups, getegid());
    return {groups.begin(), groups.end()};
}

// The groups without an id inside of the other files that the caller is reading.
std::set<gid_t> groups_being_read(const Notification& call, const sys::Fd& target) {
    std::set<gid_t> groups;
    for (const auto& name : sys::list_directory(call.proc() + "/fd")) {
        const std::string path = sys::cat(call.proc(), "/fd/", name);
        struct stat link{};
        struct stat file{};
        if (sys::to_number(name) > STDERR_FILENO && lstat(path.c_str(), &link) == 0 &&
            (link.st_mode & S_IWUSR) == 0 && stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
            file.st_gid != getegid() && !sys::is_same_file(path, target.get()))
            groups.insert(file.st_gid);
    }
    return groups;
}

// A program that copies a file's group asks for 65534, since that is what it has seen. This finds the group
// that it means; none if that cannot be told.
std::optional<gid_t> meant_group(const Notification& call, const sys::Fd& file) {
    if (const auto read = groups_being_read(call, file); read.size() == 1) return *read.begin();
    if (const gid_t present = sys::status_of(file.get()).st_gid; present != getegid()) return present;
    const std::set<gid_t> own = other_groups();
    if (own.size() == 1) return *own.begin();
    for (std::string path = sys::read_link(sys::fd_path(file.get())).value_or("/");
         path.starts_with('/') && path != "/";) {
        path = sys::parent(path);
        if (const gid_t group = sys::status_of(find_inside(call, path).get()).st_gid; own.contains(group))
            return group;
    }
    return std::nullopt;
}

long set_owner(const Notification& call, const sys::Fd& file, size_t user_argument) {
    const auto asked = static_cast<gid_t>(call.argument(user_argument + 1));
    const std::optional<gid_t> group = asked == unmapped ? meant_group(call, file) : asked;
    if (!group) return -EPERM;
    // Where the user is root, we have capabilities that the sandbox lacks.
    const auto user = static_cast<uid_t>(call.argument(user_argument));
    const struct stat status = sys::status_of(file.get());
    if (status.st_uid != geteuid() || (user != ~uid_t{0} && user != geteuid()) ||
        (*group != status.st_gid && *group != getegid() && !other_groups().contains(*group)))
        return -EPERM;
    return fchownat(file.get(), "", user, *group, AT_EMPTY_PATH) < 0 ? -errno : 0;
}

long pass_acl(const Notification& call, const sys::Fd& file, Action action) {
    const std::string name = call.text(1);
    const std::string path = sys::fd_path(file.get());
    const size_t size = std::min<size_t>(call.arguments[3], XATTR_SIZE_MAX);
    if (!sys::is_one_of(name, "system.posix_acl_access system.posix_acl_default")) return -EOPNOTSUPP;
    if (action == Action::set_acl) {
        if (sys::status_of(file.get()).st_uid != geteuid()) return -EPERM;
        return setxattr(path.c_str(), name.c_str(), call.memory(2, size).data(), size, call.argument(4)) < 0
                   ? -errno
                   : 0;
    }
    std::string acl(size, '\0');
    const ssize_t length = getxattr(path.c_str(), name.c_str(), acl.data(), size);
    if (length < 0) return -errno;
    call.write_memory(2, acl.substr(0, static_cast<size_t>(length)));
    return length;
}

} // namespace

bool may_name_ids(const Notification& call) { return shape_of(call) != nullptr; }

bool names_ids(const Notification& call) try {
    const Shape& shape = *shape_of(call);
    return shape.action == Action::chown ? call.argument(shape.rest() + 1) != -1
                                         : call.text(1).starts_with("system.posix_acl_");
} catch (const sys::Error&) {
    return false;
}

bool has_other_ids(const Notification& call) {
    const sys::Strings map = sys::words(sys::read_if_able(call.proc() + "/uid_map"));
    return map.size() < 2 || map[0] != map[1];
}

void answer_with_ids(const Notification& call) {
    const Shape& shape = *shape_of(call);
    sys::Fd file;
    if (!sys::error_of([&] { file = file_of(call, shape); }).empty()) {
        call.let_through(); // for the kernel's own error
        return;
    }
    call.answer(shape.action == Action::chown ? set_owner(call, file, shape.rest())
                                              : pass_acl(call, file, shape.action));
}

} // namespace sandbox
