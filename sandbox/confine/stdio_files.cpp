#include "sandbox/confine/stdio_files.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"

#include <array>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace sandbox {
namespace {

bool is_exposed() {
    struct stat given{};
    if (fstat(STDIN_FILENO, &given) < 0 || !S_ISREG(given.st_mode) || given.st_nlink == 0 ||
        (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return false;
    const std::string again = sys::fd_path(STDIN_FILENO);
    return given.st_uid == getuid() || access(again.c_str(), W_OK) == 0;
}

std::string path_of(int fd) { return sys::read_link(sys::fd_path(fd)).value_or(""); }

bool is_writable_as(const std::string& path, int fd) {
    return sys::is_same_file(path, fd) && access(path.c_str(), W_OK) == 0;
}

// An empty file has nothing to be read or lost but what the sandbox itself writes.
bool holds_something(int fd, const std::string& staging_directory) {
    struct stat given{};
    return fstat(fd, &given) == 0 && S_ISREG(given.st_mode) && given.st_size > 0 &&
           sys::parent(path_of(fd)) != staging_directory;
}

int feed(int pipe) {
    sys::close_others({pipe});
    close(STDOUT_FILENO);
    setsid(); // the terminal's signals must not cut the input short
    std::array<char, 65536> buffer{};
    for (off_t position = lseek(STDIN_FILENO, 0, SEEK_CUR);;) {
        const ssize_t size =
            sys::check(pread(STDIN_FILENO, buffer.data(), buffer.size(), position), "cannot read stdin");
        if (size == 0 || write(pipe, buffer.data(), static_cast<size_t>(size)) != size) return 0;
        position += size;
    }
}

} // namespace

bool has_exposed_output(const std::string& staging_directory) {
    return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int fd) {
        return holds_something(fd, staging_directory) && !is_writable_as(path_of(fd), fd);
    });
}

PipedOutputs::PipedOutputs(const std::string& staging_directory) {
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
        if (!holds_something(fd, staging_directory)) continue;
        if (!outputs_.empty() && sys::is_same_file(fd, STDOUT_FILENO))
            outputs_[0].fds.push_back(fd);
        else
            outputs_.push_back({{fd}, path_of(fd)});
    }
}

void PipedOutputs::make_pipes() {
    std::erase_if(outputs_, [](const Output& it) { return is_writable_as(it.path, it.fds[0]); });
    for (auto& output : outputs_) {
        output.pipe = sys::make_pipe();
        fcntl(output.pipe.read.get(), F_SETFL, O_NONBLOCK);
    }
}

void PipedOutputs::take() const {
    for (const auto& output : outputs_)
        for (const int fd : output.fds)
            sys::check(dup2(output.pipe.write.get(), fd), "cannot pass on the output");
}

std::vector<int> PipedOutputs::watched() const {
    std::vector<int> fds(outputs_.size());
    std::ranges::transform(outputs_, fds.begin(), [](const Output& it) { return it.pipe.read.get(); });
    return fds;
}

void PipedOutputs::copy() const {
    for (const auto& output : outputs_) {
        int waiting = 0;
        ioctl(output.pipe.read.get(), FIONREAD, &waiting);
        std::string bytes(static_cast<size_t>(waiting), '\0');
        bytes.resize(static_cast<size_t>(
            std::max<ssize_t>(read(output.pipe.read.get(), bytes.data(), bytes.size()), 0)));
        sys::write_all(output.fds[0], bytes);
    }
}

void refuse_stdio_directories() {
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (struct stat given{}; fstat(fd, &given) == 0 && S_ISDIR(given.st_mode))
            sys::fail("descriptor ", fd, " is a directory, through which the sandbox could leave");
}

void pipe_stdin_file(bool has_own_mounts) {
    if (!is_exposed() || (has_own_mounts && is_writable_as(path_of(STDIN_FILENO), STDIN_FILENO))) return;
    const sys::Pipe pipe = sys::make_pipe();
    sys::forbid_tracing();
    // By way of a process that ends at once, so that the command has no child that it does not know.
    const int status = sys::wait_for(sys::fork_child([&] {
        sys::fork_child([&] { return feed(pipe.write.get()); });
        return 0;
    }));
    if (status != 0) sys::fail("cannot pass on the file on stdin; pipe it in");
    sys::check(dup2(pipe.read.get(), STDIN_FILENO), "cannot pass on the file on stdin");
}

} // namespace sandbox
