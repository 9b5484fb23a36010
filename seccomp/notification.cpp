#include "seccomp/notification.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/kernel.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace seccomp {
namespace {

namespace kernel = sys::kernel;

#ifdef __x86_64__
constexpr std::uint32_t native = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr std::uint32_t native = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t native = AUDIT_ARCH_PPC64LE;
#endif

sys::Fd open_process(pid_t process) {
    return sys::Fd(static_cast<int>(syscall(kernel::pidfd_open, process, 0)));
}

sys::Fd copy_from(const sys::Fd& process, int descriptor) {
    return sys::checked_fd(syscall(kernel::pidfd_getfd, process.get(), descriptor, 0),
                           "cannot copy another process's descriptor");
}

} // namespace

sys::Fd copy_descriptor_of(pid_t process, int descriptor) {
    return copy_from(open_process(process), descriptor);
}

// The kernel looks at the flags before it finds that there is no filter.
bool waits_through_signals() {
    static const bool waits = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                      kernel::new_listener | kernel::wait_killable, nullptr) < 0 &&
                              errno == EFAULT;
    return waits;
}

bool can_notify(Tracer tracer) {
    // SECCOMP_IOCTL_NOTIF_ADDFD cannot be tried harmlessly. It came with Linux 5.9, as did close_range.
    if (!sys::can_close_ranges()) return false;
    for (const long call : {kernel::pidfd_getfd, kernel::openat2})
        if (syscall(call, -1, 0, 0, 0) < 0 && (errno == ENOSYS || errno == EPERM)) return false;
    return sys::read_if_able("/proc/sys/kernel/yama/ptrace_scope") < sys::cat(static_cast<int>(tracer) + 1);
}

std::optional<Notification> Notification::receive(int listener) {
    kernel::StoppedCall request{};
    if (ioctl(listener, kernel::receive_call, &request) < 0) {
        if (errno == ENOENT || errno == EINTR) return std::nullopt;
        sys::fail_errno("cannot receive a system call");
    }
    Notification call;
    if (request.data.arch == native) call.number = request.data.nr;
    std::ranges::copy(request.data.args, call.arguments.begin());
    call.listener_ = listener;
    call.id_ = request.id;
    call.thread_ = static_cast<pid_t>(request.thread);
    return call;
}

void Notification::confirm() const {
    sys::check(ioctl(listener_, kernel::check_call, &id_), "the caller has gone");
}

std::string Notification::proc() const { return sys::cat("/proc/", thread_); }

sys::Fd Notification::descriptor(size_t argument) const {
    sys::Fd process = open_process(thread_);
    if (!process) { // it is not the first thread
        const std::string status = sys::read_file(proc() + "/status");
        constexpr std::string_view key = "\nTgid:";
        process = open_process(std::stoi(status.substr(status.find(key) + key.size())));
        if (!process) sys::fail_errno("cannot open the caller's process");
    }
    confirm();
    return copy_from(process, static_cast<int>(arguments.at(argument)));
}

std::string Notification::memory(size_t argument, size_t size) const {
    std::string bytes(size, '\0');
    const iovec ours{bytes.data(), size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
    const iovec theirs{reinterpret_cast<void*>(arguments.at(argument)), size};
    if (process_vm_readv(thread_, &ours, 1, &theirs, 1, 0) != static_cast<ssize_t>(size))
        throw sys::Error("bad address", EFAULT);
    confirm();
    return bytes;
}

std::string Notification::text(size_t argument) const {
    // The next page may be unmapped.
    constexpr size_t page = 4096;
    std::string bytes = memory(argument, page - arguments.at(argument) % page);
    if (!sys::includes(bytes, '\0')) bytes = memory(argument, bytes.size() + page);
    if (!sys::includes(bytes, '\0')) throw sys::Error("the path is too long", ENAMETOOLONG);
    return sys::before(bytes, '\0');
}

// Through a descriptor, which stays this caller's even if another process takes its id.
void Notification::write_memory(size_t argument, const std::string& bytes) const {
    const sys::Fd memory = sys::open_file(proc() + "/mem", O_WRONLY);
    confirm();
    if (pwrite(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(arguments.at(argument))) !=
        static_cast<ssize_t>(bytes.size()))
        throw sys::Error("bad address", EFAULT);
}

void Notification::answer(long result) const {
    kernel::CallResult response{id_, std::max(result, 0L), static_cast<int>(std::min(result, 0L)), 0};
    ioctl(listener_, kernel::send_result, &response);
}

int Notification::add_to_caller(const sys::Fd& file, bool close_on_exec) const {
    kernel::AddedDescriptor request{id_, 0, static_cast<std::uint32_t>(file.get()), 0,
                                    close_on_exec ? std::uint32_t{O_CLOEXEC} : 0};
    return sys::check(ioctl(listener_, kernel::add_descriptor, &request),
                      "cannot add a descriptor to the caller");
}

void Notification::let_through() const {
    kernel::CallResult response{id_, 0, 0, kernel::CallResult::resume};
    ioctl(listener_, kernel::send_result, &response);
}

} // namespace seccomp
