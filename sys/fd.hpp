// Owned descriptors, pipes and memory files, and waiting for descriptors.
#pragma once

#include "sys/error.hpp"

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sys {

// Every descriptor that we open is close-on-exec.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        other.close();
        return *this;
    }
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd() { close(); }

    [[nodiscard]] int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }
    int release() { return std::exchange(fd_, -1); }
    void close() noexcept;

private:
    int fd_ = -1;
};

// Takes the descriptor that a system call has returned, or throws "PARTS: description of errno".
Fd checked_fd(long result, const auto&... parts) { return Fd(static_cast<int>(check(result, parts...))); }

Fd duplicate(int fd);
std::vector<int> numbers_of(const std::vector<Fd>& fds);

struct Pipe {
    Fd read, write;
};
Pipe make_pipe();
// An anonymous file that holds CONTENT, positioned at its start.
Fd memory_file(const char* name, std::string_view content);
// All of such a file, wherever its position is.
std::string content_of(const Fd& file);
// The path by which a process names its own descriptor.
std::string fd_path(int fd);

// Reads to the end. More than LIMIT bytes is an error that names WHAT.
std::string read_all(int fd, size_t limit, std::string_view what);
// What one read gives. That is empty at the end, after an error, and if a non-blocking FD has nothing.
std::string read_some(int fd);
void write_all(int fd, std::string_view bytes);

// The index of a descriptor that is readable or hung up; none on time-out. Negative ones are skipped.
std::optional<size_t> wait_readable(const std::vector<int>& fds,
                                    std::optional<std::chrono::milliseconds> timeout = {});

struct Watch {
    int fd;
    std::function<void()> when_readable;
};
// Waits, until the DEADLINE if there is one, and calls the handler of the first one that is readable.
void handle_first(const std::vector<Watch>& watches,
                  std::optional<std::chrono::steady_clock::time_point> deadline = {});

std::vector<int> open_descriptors();

// From Linux 5.9. Both are async-signal-safe.
bool can_close_ranges();
bool close_range(unsigned first, unsigned last = ~0U);
// Closes everything but stdio and KEEP.
void close_others(std::vector<int> keep);
// For a process that is about to exec: each key becomes the number of a copy that it passes on.
void renumber_descriptors(const std::map<int, int>& descriptors);
// Puts /dev/null on any of stdio that is closed, so that no later file lands there.
void fill_closed_stdio();
// Puts /dev/null on all of stdio.
void silence_stdio();

} // namespace sys
