// A library that git's stub preloads inside a sandbox. It is not trusted. git replaces a file by removing it
// and making a new one, or by renaming another over it, and neither works on a mount point. So where those
// fail, this writes in place. A removed file stays as one that counts as missing; see held/files.hpp.
#include <cerrno>
#include <cstdarg>

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool counts_as_missing(const struct stat& status) {
    return S_ISREG(status.st_mode) && (status.st_mode & S_ISVTX) != 0 && status.st_size == 0;
}

bool counts_as_missing(int directory, const char* path) {
    struct stat status{};
    return fstatat(directory, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && counts_as_missing(status);
}

int fail_with(int code) {
    errno = code;
    return -1;
}

bool copy_in_place(const char* from, const char* to) {
    struct stat status{};
    if (fstatat(AT_FDCWD, from, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode)) return false;
    const int source = openat(AT_FDCWD, from, O_RDONLY | O_CLOEXEC);
    const int target =
        source < 0 ? -1 : openat(AT_FDCWD, to, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    off_t done = 0;
    while (target >= 0 && done < status.st_size &&
           sendfile(target, source, &done, static_cast<size_t>(status.st_size)) > 0) {
    }
    const bool is_whole = target >= 0 && done == status.st_size && ftruncate(target, done) == 0 &&
                          fchmod(target, status.st_mode & ACCESSPERMS) == 0;
    close(source);
    return close(target) == 0 && is_whole;
}

} // namespace

// glibc has each function under several names, and its headers give some of them bodies. So ours have other
// names in C++.
#define EXPORT(symbol, ...) extern "C" [[gnu::visibility("default")]] __VA_ARGS__ asm(symbol)
#define EXPORT_TWICE(symbol, type, name, ...)                                                                \
    EXPORT(symbol, type name(__VA_ARGS__));                                                                  \
    extern "C"                                                                                               \
        [[gnu::visibility("default"), gnu::alias(symbol)]] type name##_64(__VA_ARGS__) asm(symbol "6"        \
                                                                                                  "4")

EXPORT_TWICE("lstat", int, held_lstat, const char* path, struct stat* status);
int held_lstat(const char* path, struct stat* status) {
    const int result = fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
    return result == 0 && counts_as_missing(*status) ? fail_with(ENOENT) : result;
}

// Before glibc 2.33.
EXPORT_TWICE("__lxstat", int, held_old_lstat, int version, const char* path, struct stat* status);
int held_old_lstat(int /*version*/, const char* path, struct stat* status) {
    return held_lstat(path, status);
}

EXPORT_TWICE("open", int, held_open, const char* path, int flags, ...);
int held_open(const char* path, int flags, ...) { // NOLINT(cert-dcl50-cpp,modernize-avoid-variadic-functions)
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    const int file = openat(AT_FDCWD, path, flags, mode);
    if (file >= 0 || errno != EEXIST) return file;
    if (!counts_as_missing(AT_FDCWD, path)) return fail_with(EEXIST);
    const mode_t mask = umask(0);
    umask(mask);
    chmod(path, mode & ~mask);
    return openat(AT_FDCWD, path, flags & ~O_EXCL, mode);
}

// Without the type, git asks lstat.
EXPORT_TWICE("readdir", dirent*, held_readdir, DIR* directory);
dirent* held_readdir(DIR* directory) {
    static auto* const real = reinterpret_cast<dirent* (*)(DIR*)>(dlsym(RTLD_NEXT, "readdir64"));
    dirent* entry = real(directory);
    if (entry != nullptr && entry->d_type == DT_REG) entry->d_type = DT_UNKNOWN;
    return entry;
}

EXPORT("unlink", int held_unlink(const char* path));
int held_unlink(const char* path) {
    const int result = unlinkat(AT_FDCWD, path, 0);
    if (result == 0 || errno != EBUSY) return result;
    if (counts_as_missing(AT_FDCWD, path)) return fail_with(ENOENT);
    return chmod(path, S_ISVTX | 0644) == 0 && truncate(path, 0) == 0 ? 0 : fail_with(EBUSY);
}

EXPORT("rmdir", int held_rmdir(const char* path));
int held_rmdir(const char* path) {
    const int result = unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
    return result < 0 && errno == EBUSY ? 0 : result;
}

EXPORT("rename", int held_rename(const char* from, const char* to));
int held_rename(const char* from, const char* to) {
    const int result = static_cast<int>(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0));
    const int code = errno;
    if (result == 0 || (code != EBUSY && code != EXDEV)) return result;
    return copy_in_place(from, to) ? held_unlink(from) : fail_with(code);
}
