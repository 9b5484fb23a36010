#include "sys/fd.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/text.hpp"

#include <array>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace sys {

void Fd::close() noexcept {
    const int saved = errno;
    if (fd_ >= 0) ::close(release());
    errno = saved;
}

Fd duplicate(int fd) { return checked_fd(fcntl(fd, F_DUPFD_CLOEXEC, 3), "cannot copy a descriptor"); }

std::vector<int> numbers_of(const std::vector<Fd>& fds) {
    std::vector<int> numbers;
    numbers.reserve(fds.size());
    for (const auto& fd : fds) numbers.push_back(fd.get());
    return numbers;
}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    return {Fd(ends[0]), Fd(ends[1])};
}

Fd memory_file(const char* name, std::string_view content) {
    Fd file = checked_fd(memfd_create(name, MFD_CLOEXEC), "cannot make a memory file");
    write_all(file.get(), content);
    check(lseek(file.get(), 0, SEEK_SET), "cannot rewind a memory file");
    return file;
}

std::string content_of(const Fd& file) {
    std::string content(static_cast<size_t>(status_of(file.get()).st_size), '\0');
    content.resize(static_cast<size_t>(
        check(pread(file.get(), content.data(), content.size(), 0), "cannot read a memory file")));
    return content;
}

std::string fd_path(int fd) { return cat("/proc/self/fd/", fd); }

std::string read_all(int fd, size_t limit, std::string_view what) {
    std::string content;
    std::array<char, 16384> buffer; // NOLINT(*-member-init): untouched pages cost nothing
    while (const ssize_t count =
               check(TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size())), "cannot read ", what)) {
        if (struct stat status{}; content.size() == buffer.size() && fstat(fd, &status) == 0)
            content.reserve(std::min(static_cast<size_t>(status.st_size), limit));
        content.append(buffer.data(), static_cast<size_t>(count));
        if (content.size() > limit) fail(what, " is larger than the limit of ", limit, " bytes");
    }
    return content;
}

std::string read_some(int fd) {
    std::array<char, 16384> buffer{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

void write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
        if (count < 0 && errno == EAGAIN) { // Node.js makes the pipes that it shares non-blocking
            pollfd writable{fd, POLLOUT, 0};
            poll(&writable, 1, -1);
            continue;
        }
        bytes.remove_prefix(static_cast<size_t>(check(count, "cannot write")));
    }
}

std::optional<size_t> wait_readable(const std::vector<int>& fds,
                                    std::optional<std::chrono::milliseconds> timeout) {
    std::vector<pollfd> watched;
    watched.reserve(fds.size());
    for (const int fd : fds) watched.push_back({fd, POLLIN, 0});
    const int milliseconds =
        timeout ? static_cast<int>(std::clamp<long>(timeout->count(), 0, INT32_MAX)) : -1;
    check(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), milliseconds)), "cannot poll");
    for (size_t i = 0; i < watched.size(); ++i)
        if (watched[i].revents != 0) return i;
    return std::nullopt;
}

void handle_first(const std::vector<Watch>& watches,
                  std::optional<std::chrono::steady_clock::time_point> deadline) {
    std::vector<int> fds(watches.size());
    std::ranges::transform(watches, fds.begin(), &Watch::fd);
    std::optional<std::chrono::milliseconds> timeout;
    if (deadline)
        timeout = std::chrono::ceil<std::chrono::milliseconds>(*deadline - std::chrono::steady_clock::now());
    if (const auto ready = wait_readable(fds, timeout)) watches.at(*ready).when_readable();
}

std::vector<int> open_descriptors() {
    std::vector<int> fds;
    for (const auto& name : list_directory("/proc/self/fd"))
        if (const int fd = std::stoi(name); fcntl(fd, F_GETFD) >= 0) fds.push_back(fd);
    if (fds.empty()) fail("cannot list descriptors: /proc is not mounted");
    return fds;
}

bool close_range(unsigned first, unsigned last) { return syscall(kernel::close_range, first, last, 0) == 0; }

bool can_close_ranges() { return close_range(~0U); }

void close_others(std::vector<int> keep) {
    if (!can_close_ranges()) {
        for (const int fd : open_descriptors())
            if (fd > STDERR_FILENO && !contains(keep, fd)) close(fd);
        return;
    }
    std::ranges::sort(keep);
    int first = STDERR_FILENO + 1;
    for (const int fd : keep) {
        if (fd > first && !close_range(static_cast<unsigned>(first), static_cast<unsigned>(fd - 1)))
            fail_errno("cannot close descriptors");
        first = std::max(first, fd + 1);
    }
    if (!close_range(static_cast<unsigned>(first))) fail_errno("cannot close descriptors");
}

void renumber_descriptors(const std::map<int, int>& descriptors) {
    std::map<int, int> lifted;
    for (const auto& [number, fd] : descriptors)
        lifted[number] =
            check(fcntl(fd, F_DUPFD_CLOEXEC, descriptors.rbegin()->first + 1), "cannot copy a descriptor");
    for (const auto& [number, fd] : lifted) check(dup2(fd, number), "cannot copy a descriptor");
}

void fill_closed_stdio() {
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (fcntl(fd, F_GETFD) < 0) check(open("/dev/null", O_RDWR), "cannot open /dev/null");
}

void silence_stdio() {
    fill_closed_stdio();
    const Fd null = open_file("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; ++fd) check(dup2(null.get(), fd), "cannot redirect stdio");
}

} // namespace sys
