// Seccomp user notification: a filter stops a call, and a process outside answers it.
#pragma once

#include "sys/fd.hpp"

#include <array>
#include <cstdint>

#include <sys/types.h>

namespace seccomp {

// How the supervisor is related to the sandbox. Each number is the highest ptrace_scope of Yama under which
// it may then trace the sandbox's processes.
enum class Tracer : std::uint8_t { stranger = 0, ancestor = 1, namespace_owner = 2 };

// Whether this kernel has all that Notification needs.
bool can_notify(Tracer tracer);

// Whether a stopped call waits for its answer whatever signal is handled meanwhile, as from Linux 5.19.
bool waits_through_signals();

// A copy of another process's descriptor.
sys::Fd copy_descriptor_of(pid_t process, int descriptor);

// A stopped call. Another thread of the caller can change its memory and descriptors after we have checked
// them. So we check copies, and make the call ourselves with those.
class Notification {
public:
    // None if the caller has gone.
    static std::optional<Notification> receive(int listener);

    long number = -1; // -1 if the call came through a foreign entry point
    std::array<std::uint64_t, 6> arguments{};

    [[nodiscard]] sys::Fd descriptor(size_t argument) const;
    [[nodiscard]] std::string memory(size_t argument, size_t size) const;
    [[nodiscard]] std::string text(size_t argument) const;
    void write_memory(size_t argument, const std::string& bytes) const;
    [[nodiscard]] int argument(size_t index) const { return static_cast<int>(arguments.at(index)); }
    [[nodiscard]] pid_t thread() const { return thread_; }
    // The caller's directory in /proc.
    [[nodiscard]] std::string proc() const;
    // Throws if the caller has gone, since its id may then be another process's.
    void confirm() const;

    // RESULT is what the call returns, or a negative errno.
    void answer(long result) const;
    // Returns the number that FILE gets in the caller.
    [[nodiscard]] int add_to_caller(const sys::Fd& file, bool close_on_exec) const;
    // Resumes the call. That is safe only if the check has read nothing but its registers.
    void let_through() const;

private:
    int listener_ = -1;
    std::uint64_t id_ = 0;
    pid_t thread_ = 0;
};

} // namespace seccomp
