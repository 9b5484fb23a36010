#include "seccomp/filter.hpp"
#include "sys/error.hpp"
#include "sys/kernel.hpp"

#include <linux/filter.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace seccomp {
namespace {

int load(std::string& program, unsigned long flags) {
    const sock_fprog filter{static_cast<unsigned short>(program.size() / sizeof(sock_filter)),
                            reinterpret_cast<sock_filter*>(program.data())};
    return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

} // namespace

void load_filter(std::string program) { sys::check(load(program, 0), "cannot load the system call filter"); }

sys::Fd load_notifying_filter(std::string program) {
    int listener = load(program, sys::kernel::new_listener | sys::kernel::wait_killable);
    if (listener < 0 && errno == EINVAL) listener = load(program, sys::kernel::new_listener);
    return sys::checked_fd(listener, "cannot load the system call filter");
}

} // namespace seccomp
