#include "sys/file.hpp"

#include "sys/error.hpp"
#include "sys/kernel.hpp"
#include "sys/path.hpp"

#include <array>
#include <climits>
#include <memory>

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

namespace sys {

Fd open_file(const std::string& path, int flags, mode_t mode) {
    return checked_fd(open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode), "cannot open ", path);
}

std::string read_file(const std::string& path, size_t limit) {
    return read_all(open_file(path, O_RDONLY).get(), limit, path);
}

std::string read_if_able(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file ? read_all(file.get(), SIZE_MAX, path) : "";
}

bool write_control(const std::string& path, std::string_view text) {
    const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return file && write(file.get(), text.data(), text.size()) > 0;
}

struct stat status_of(int fd) {
    struct stat status{};
    if (fd < 0) throw Error("cannot examine a descriptor that is not open", EBADF);
    check(fstat(fd, &status), "cannot examine a descriptor");
    return status;
}

namespace {

// Uses openat2(2), of Linux 5.6. If that fails for another reason than a missing file, the caller opens one
// name at a time, and reports the error.
Fd open_at_once(int root, const std::string& path) {
    const kernel::OpenHow how{O_PATH | O_CLOEXEC, 0, kernel::OpenHow::no_symlinks};
    errno = EINVAL;
    if (path.empty() || includes(path, "..") || path.ends_with('/') || path.ends_with("/.")) return {};
    return Fd(static_cast<int>(syscall(kernel::openat2, root, path.c_str(), &how, sizeof how)));
}

} // namespace

Fd open_exact(int root, const std::string& path, bool link_ok) {
    Fd at = open_at_once(root, path.substr(std::min(path.find_first_not_of('/'), path.size())));
    if (at) return at;
    if (errno == ENOENT) fail_errno("cannot open ", path);
    const Strings names = components(path);
    if (contains(names, "..")) fail("cannot open ", path, ": the path is not canonical");
    if (names.empty()) return checked_fd(fcntl(root, F_DUPFD_CLOEXEC, 0), "cannot open ", path);
    for (const auto& name : names)
        at = checked_fd(openat(at ? at.get() : root, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC),
                        "cannot open ", path);
    if (!link_ok && S_ISLNK(status_of(at.get()).st_mode)) fail(path, " has become a symbolic link");
    return at;
}

std::string identity_of(const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? cat(status.st_dev, ":", status.st_ino) : "";
}

std::string identity_of(int fd) {
    struct stat status{};
    return fstat(fd, &status) == 0 ? cat(status.st_dev, ":", status.st_ino) : "";
}

std::string stamp_of(const struct stat& status) {
    return cat(status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, " ", status.st_ctim.tv_nsec,
               ";");
}

Fd open_exact(const std::string& path) {
    Fd found = open_at_once(AT_FDCWD, under("/", path));
    return found ? std::move(found) : open_exact(open_file("/", O_PATH).get(), path);
}

Fd try_open_exact(const std::string& path) try {
    Fd found = open_at_once(AT_FDCWD, under("/", path));
    return found || errno == ENOENT ? std::move(found) : open_exact(path);
} catch (const Error&) {
    return {};
}

std::string read_regular(const Fd& found, size_t limit, std::string_view what) {
    if (!S_ISREG(status_of(found.get()).st_mode)) fail(what, " is not a regular file");
    const Fd file = checked_fd(open(fd_path(found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                               "cannot read ", what);
    return read_all(file.get(), limit, what);
}

void replace_file(int directory, const std::string& name, std::string_view content, mode_t mode) {
    const std::string fresh = ".agent-sandbox-" + random_token();
    const Fd file =
        checked_fd(openat(directory, fresh.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                   "cannot write ", name);
    try {
        write_all(file.get(), content);
        check(fsync(file.get()), "cannot write ", name);
        check(renameat(directory, fresh.c_str(), directory, name.c_str()), "cannot replace ", name);
    } catch (const Error&) {
        unlinkat(directory, fresh.c_str(), 0);
        throw;
    }
}

bool create_file(const std::string& path, std::string_view content, mode_t mode) {
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno == EEXIST) return false;
    check(file.get(), "cannot create ", path);
    try {
        write_all(file.get(), content);
    } catch (const Error& error) {
        unlink(path.c_str());
        fail("cannot write ", path, ": ", describe_errno(error.code()));
    }
    return true;
}

void make_directories(const std::string& path, mode_t mode) {
    if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
    if (errno != ENOENT) fail_errno("cannot create ", path);
    make_directories(parent(path), mode);
    if (mkdir(path.c_str(), mode) < 0 && errno != EEXIST) fail_errno("cannot create ", path);
}

std::map<std::string, mode_t> list_modes(const std::string& path) {
    const auto closer = [](DIR* directory) { closedir(directory); };
    const std::unique_ptr<DIR, decltype(closer)> directory(opendir(path.c_str()));
    if (!directory && (errno == ENOENT || errno == ENOTDIR)) return {};
    if (!directory) fail_errno("cannot list ", path);
    std::map<std::string, mode_t> modes;
    while (const dirent* entry = readdir(directory.get()))
        if (const std::string_view name = entry->d_name; name != "." && name != "..")
            modes.emplace(name, DTTOIF(entry->d_type));
    return modes;
}

Strings list_directory(const std::string& path) {
    Strings names;
    for (const auto& entry : list_modes(path)) names.push_back(entry.first);
    return names;
}

std::optional<std::string> read_link(const std::string& path) {
    std::array<char, PATH_MAX> target{};
    const ssize_t size = readlink(path.c_str(), target.data(), target.size());
    if (size < 0) return std::nullopt;
    return std::string(target.data(), static_cast<size_t>(size));
}

std::string shell_directory() {
    const char* named = getenv("PWD");
    if (named == nullptr || *named != '/') return current_directory();
    if (is_same_file(named, ".")) return named;
    // A program may change its directory and leave $PWD, but an interactive shell keeps that up to date.
    // Only such a shell gives its commands a process group of their own.
    if (const pid_t parent = getppid(); getpgid(parent) != getpgrp() && getsid(parent) == getsid(0) &&
                                        is_same_file(cat("/proc/", parent, "/cwd"), "."))
        fail(named, " no longer leads to the shell's directory; if you mean ", current_directory(),
             ", run: cd -P .");
    return current_directory();
}

std::string current_directory() {
    std::array<char, PATH_MAX> path{};
    if (getcwd(path.data(), path.size()) == nullptr) fail_errno("cannot find the working directory");
    return path.data();
}

} // namespace sys
