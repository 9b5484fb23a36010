#include "held/files.hpp"

#include "sys/clock.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <climits>
#include <set>

#include <fcntl.h>
#include <unistd.h>

namespace held {
namespace {

constexpr size_t max_entries = 1000, max_name_size = 1000;

// Examples of hooks never run. The other two have mounts of their own; see mount_copy in the planner.
bool is_exempt(const std::string& path, const std::string& name) {
    return (path.ends_with("/hooks") && name.ends_with(".sample")) || name == "/node_modules" ||
           (path.ends_with(".claude") && name == "/worktrees");
}

class Reader {
public:
    Reader(const std::string& path, const Files& known) : path_(path), known_(known) {}

    void add(const sys::Fd& directory, const std::string& entry, const std::string& name) {
        const auto status = is_exempt(path_, name) ? std::nullopt : sys::status_in(directory.get(), entry);
        if (!status || counts_as_missing(*status)) return;
        size_ += S_ISDIR(status->st_mode) ? 0 : static_cast<size_t>(status->st_size);
        if (++entries_ > max_entries || size_ > max_size || name.size() > max_name_size)
            sys::fail("it is larger than the limit of ", max_entries, " files or ", max_size >> 20, " MiB");
        if (S_ISDIR(status->st_mode)) {

            const sys::Fd inner = sys::open_exact(directory.get(), entry);
            for (const auto& next : sys::names_in(inner.get())) add(inner, next, sys::cat(name, "/", next));
            return;
        }
        reading.change_times[name] = change_time_of(*status);
        reading.has_other_names |= status->st_nlink > 1;
        reading.files[name] = file_at(directory, entry, name, *status);
    }

    Reading reading;

private:
    [[nodiscard]] File file_at(const sys::Fd& directory, const std::string& entry, const std::string& name,
                               const struct stat& status) const {
        const std::string stamp = sys::stamp_of(status);
        if (const auto old = known_.find(name); old != known_.end() && old->second.stamp == stamp)
            return old->second;
        // Some file systems keep whole seconds, by a server's clock.
        const bool is_recent = status.st_ctime + 2 >= static_cast<long>(sys::seconds_now());
        return {status.st_mode & (S_IFMT | ACCESSPERMS),
                S_ISLNK(status.st_mode)
                    ? sys::read_link(sys::under(sys::fd_path(directory.get()), entry)).value_or("")
                    : sys::read_in(directory.get(), entry, max_size).value_or(""),
                is_recent ? "" : stamp};
    }

    const std::string& path_;
    const Files& known_;
    size_t entries_ = 0, size_ = 0;
};

// Whatever is no empty directory is renamed.
void clear_directory(const sys::Fd& directory, const std::string& name) {
    if (const auto status = sys::status_in(directory.get(), name);
        status && S_ISDIR(status->st_mode) && unlinkat(directory.get(), name.c_str(), AT_REMOVEDIR) < 0)
        sys::move_aside(directory.get(), name);
}

} // namespace

std::optional<File> find_file(const Files& files, const std::string& name) {
    return files.contains(name) ? std::optional(files.at(name)) : std::nullopt;
}

void set_file(Files& files, const std::string& name, const std::optional<File>& file) {
    files.erase(name);
    if (file) files[name] = {file->mode, file->bytes};
}

sys::Strings differing(const Files& one, const Files& other) {
    std::set<std::string> names;
    for (const auto& [name, file] : one)
        if (!other.contains(name) || other.at(name) != file) names.insert(name);
    for (const auto& [name, file] : other)
        if (!one.contains(name)) names.insert(name);
    return {names.begin(), names.end()};
}

Reading read_files(const std::string& path, const Files& known) {
    Reader reader(path, known);
    if (const sys::Fd directory = sys::try_open_exact(sys::parent(path));
        directory && S_ISDIR(sys::status_of(directory.get()).st_mode))
        reader.add(directory, sys::leaf(path), "");
    return std::move(reader.reading);
}

bool is_part_of(const std::string& item, const std::string& path) {
    std::string name;
    return std::ranges::none_of(sys::components(path.substr(item.size())),
                                [&](const std::string& part) { return is_exempt(item, name += "/" + part); });
}

mode_t type_at(const std::string& path) {
    struct stat status{};
    return lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool counts_as_missing(const struct stat& status) {
    return S_ISREG(status.st_mode) && (status.st_mode & S_ISVTX) != 0 && status.st_size == 0;
}

sys::Fd open_directory(const std::string& path) {
    sys::Fd directory = sys::try_open_exact(path);
    if (!directory || !S_ISDIR(sys::status_of(directory.get()).st_mode)) {
        const sys::Fd above = open_directory(sys::parent(path));
        const std::string name = sys::leaf(path);
        const auto status = sys::status_in(above.get(), name);
        if (status && !S_ISDIR(status->st_mode)) sys::fail(path, " is no directory");
        if (!status) sys::check(mkdirat(above.get(), name.c_str(), ACCESSPERMS), "cannot create ", path);
        directory = sys::open_exact(above.get(), name);
    }
    if (const struct stat status = sys::status_of(directory.get());
        status.st_uid == getuid() && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(sys::fd_path(directory.get()).c_str(), (status.st_mode & ALLPERMS) | S_IRWXU);
    return directory;
}

void write_anew(const std::string& path, const File& file) {
    const sys::Fd directory = open_directory(sys::parent(path));
    const std::string name = sys::leaf(path);
    clear_directory(directory, name);
    if (!S_ISLNK(file.mode)) {
        sys::replace_file(directory.get(), name, file.bytes, file.mode & (S_ISVTX | ACCESSPERMS));
        return;
    }
    unlinkat(directory.get(), name.c_str(), 0);
    sys::check(symlinkat(file.bytes.c_str(), directory.get(), name.c_str()), "cannot make ", path);
}

void write_in_place(const std::string& path, const File& file) {
    const sys::Fd found = sys::try_open_exact(path);
    const struct stat status = found ? sys::status_of(found.get()) : (struct stat){};
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1 || S_ISLNK(file.mode)) {
        write_anew(path, file);
        return;
    }
    const std::string own = sys::fd_path(found.get());
    if ((status.st_mode & S_IWUSR) == 0) chmod(own.c_str(), (status.st_mode & ALLPERMS) | S_IWUSR);
    const sys::Fd opened = sys::checked_fd(open(own.c_str(), O_WRONLY | O_CLOEXEC), "cannot write ", path);
    sys::write_all(opened.get(), file.bytes);
    sys::check(ftruncate(opened.get(), static_cast<off_t>(file.bytes.size())), "cannot write ", path);
    sys::check(fsync(opened.get()), "cannot write ", path);
    // Who else can read it stays as it is.
    const mode_t readers = status.st_mode & (S_IRUSR | S_IRGRP | S_IROTH);
    const mode_t mode =
        (status.st_mode & 0666) | ((file.mode & S_IXUSR) != 0 ? readers >> 2 : 0) | (file.mode & S_ISVTX);
    if (((mode ^ status.st_mode) & (S_IXUSR | S_ISVTX)) != 0 || (status.st_mode & S_IWUSR) == 0)
        fchmod(opened.get(), mode);
}

void remove_file(const std::string& path, bool is_mounted) {
    if (is_mounted)
        write_in_place(path, {S_IFREG | absent_mode, ""});
    else if (unlinkat(open_directory(sys::parent(path)).get(), sys::leaf(path).c_str(), 0) < 0 &&
             errno != ENOENT)
        sys::fail_errno("cannot remove ", path);
}

Link link_at(const std::string& path) {
    const sys::Fd directory = sys::try_open_exact(sys::parent(path));
    if (!directory) return {};
    const sys::Fd link(openat(directory.get(), sys::leaf(path).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!link) return {};
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(link.get(), "", target.data(), target.size());
    if (size < 0) return {};
    target.resize(static_cast<size_t>(size));
    return {target, sys::cat(lasting_identity(link), " ", target)};
}

std::string lasting_identity(const std::string& path) { return lasting_identity(sys::try_open_exact(path)); }

std::string lasting_identity(const sys::Fd& found) {
    struct statx status{};
    if (!found || statx(found.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) < 0) return {};
    // A file handle has the inode's generation, and is the same on every client of a server.
    alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> space{};
    auto* handle = reinterpret_cast<file_handle*>(space.data());
    handle->handle_bytes = MAX_HANDLE_SZ;
    if (int mount = 0; name_to_handle_at(found.get(), "", handle, &mount, AT_EMPTY_PATH) == 0)
        return sys::to_hex({space.data() + sizeof(file_handle), handle->handle_bytes});
    return sys::cat(status.stx_ino, " ", status.stx_btime.tv_sec, " ", status.stx_btime.tv_nsec);
}

std::uint64_t change_time_of(const struct stat& status) {
    return static_cast<std::uint64_t>(status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec);
}

} // namespace held
