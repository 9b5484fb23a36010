#include "sandbox/confine/stdin_file.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"

#include <array>

#include <fcntl.h>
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

bool is_writable_by_path() {
    const std::string path = sys::read_link(sys::fd_path(STDIN_FILENO)).value_or("");
    return sys::is_same_file(path, STDIN_FILENO) && access(path.c_str(), W_OK) == 0;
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

void pipe_stdin_file(bool has_own_mounts) {
    if (!is_exposed() || (has_own_mounts && is_writable_by_path())) return;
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
