#include "sys/directory.hpp"

#include "sys/clock.hpp"
#include "sys/path.hpp"

#include <thread>

#include <fcntl.h>
#include <unistd.h>

namespace sys {
namespace {

// Removes a file, a link or an empty directory.
bool remove_if_flat(int directory, const std::string& name) {
    return unlinkat(directory, name.c_str(), 0) == 0 || errno == ENOENT ||
           unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0;
}

Fd open_for_removal(int directory, const std::string& name) {
    Fd found = checked_fd(openat(directory, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                          "cannot open ", name);
    chmod(fd_path(found.get()).c_str(), 0700);
    return found;
}

} // namespace

Fd open_private_directory(const std::string& path) {
    make_directories(path, 0700);
    Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!directory || status_of(directory.get()).st_uid != getuid() ||
        (status_of(directory.get()).st_mode & 077) != 0)
        fail(path, " must be a directory that is yours alone; remove it, or ask the admin to");
    return directory;
}

std::optional<struct stat> status_in(int directory, const std::string& name) {
    struct stat status{};
    if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
    if (errno != ENOENT) fail_errno("cannot examine ", name);
    return std::nullopt;
}

Strings names_in(int directory) { return list_directory(fd_path(directory)); }

std::optional<std::string> read_in(int directory, const std::string& name, size_t limit) {
    if (!status_in(directory, name)) return std::nullopt;
    return read_regular(open_exact(directory, name), limit, name);
}

Fd make_exact(int root, const std::string& path) {
    Fd at = open_exact(root, "/");
    for (const auto& name : components(path)) {
        if (!status_in(at.get(), name) && mkdirat(at.get(), name.c_str(), 0700) < 0 && errno != EEXIST)
            fail_errno("cannot create ", path);
        at = open_exact(at.get(), name);
    }
    if (!S_ISDIR(status_of(at.get()).st_mode)) fail(path, " is not a directory");
    return at;
}

Fd make_exact(const std::string& path) {
    Fd found = try_open_exact(path);
    return found && S_ISDIR(status_of(found.get()).st_mode) ? std::move(found)
                                                            : make_exact(open_file("/", O_PATH).get(), path);
}

std::string move_aside(int directory, const std::string& name) {
    constexpr size_t longest = 200;
    std::string aside = cat(name.substr(0, longest), ".displaced-", random_token());
    if (renameat(directory, name.c_str(), directory, aside.c_str()) < 0 && errno != ENOENT)
        fail_errno("cannot move ", name, " aside");
    return aside;
}

// Each subdirectory is moved up to the top before it is emptied, so depth costs neither stack nor
// descriptors.
bool remove_tree(int directory, const std::string& name) try {
    if (unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return true;
    if (errno == ENOTDIR) return unlinkat(directory, name.c_str(), 0) == 0;
    const Fd top = open_for_removal(directory, name);
    for (Strings pending = names_in(top.get()); !pending.empty();) {
        const std::string next = std::move(pending.back());
        pending.pop_back();
        if (remove_if_flat(top.get(), next)) continue;
        const Fd inner = open_for_removal(top.get(), next);
        for (const auto& entry : names_in(inner.get())) {
            if (remove_if_flat(inner.get(), entry)) continue;
            open_for_removal(inner.get(), entry); // moving a directory needs the right to write it
            renameat(inner.get(), entry.c_str(), top.get(), pending.emplace_back(random_token()).c_str());
        }
        remove_if_flat(top.get(), next);
    }
    return unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0;
} catch (const Error&) {
    return false;
}

FileLock::FileLock(int directory, const std::string& name) : directory_(directory), name_(name + ".lock") {
    constexpr long longest_hold = 10;
    // Our own clock also counts, since the file server's may differ, and an agent can set a lock's time.
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(longest_hold);
    while (mkdirat(directory_, name_.c_str(), 0700) < 0) {
        if (errno != EEXIST) fail_errno("cannot lock ", name);
        const auto held = status_in(directory_, name_);
        if (std::chrono::steady_clock::now() > give_up) return;
        if (held && held->st_mtime + longest_hold < static_cast<long>(seconds_now()))
            remove_if_flat(directory_, name_);
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

FileLock::~FileLock() { remove_if_flat(directory_, name_); }

} // namespace sys
