#include "seccomp/filter.hpp"
#include "sys/error.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

namespace seccomp {

void load_filter(std::string program) {
    const sock_fprog filter{static_cast<unsigned short>(program.size() / sizeof(sock_filter)),
                            reinterpret_cast<sock_filter*>(program.data())};
    sys::check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "cannot load the system call filter");
}

} // namespace seccomp
