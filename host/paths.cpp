#include "host/paths.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

namespace host {

bool is_reserved(const std::string& path) {
    if (sys::is_one_of(path, "/ /run /run/user /tmp /var/tmp /dev/shm")) return true;
    return !sys::within(path, "/dev/shm") && sys::within_any(path, {"/proc", "/dev", inside::directory});
}

bool is_system_directory(const std::string& path) {
    return is_reserved(path) || sys::is_one_of(path, "/opt /srv /var /var/lib /var/log /var/spool") ||
           sys::within_any(path, sys::words("/usr /etc /bin /sbin /lib /lib32 /lib64 /boot /sys /run"));
}

std::string runtime_directory(uid_t uid) { return sys::cat("/run/user/", uid); }
std::string roots_directory(uid_t uid, const std::string& parent) {
    return sys::cat(parent, "/agent-sandbox-", uid);
}

} // namespace host
