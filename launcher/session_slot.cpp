#include "launcher/session_slot.hpp"

#include "host/paths.hpp"
#include "sys/directory.hpp"
#include "sys/process.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace launcher {

// This kind of lock is not inherited, so it ends with the launcher.
sys::Fd take_session_slot(const policy::Policy& policy) {
    const unsigned long limit = policy.number("sessions_limit");
    if (limit == 0) return {};
    const sys::Fd directory = sys::open_private_directory(host::roots_directory(getuid()));
    sys::Fd file = sys::checked_fd(
        openat(directory.get(), ("sessions@" + sys::host_name()).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
        "cannot count your sessions");
    for (unsigned long slot = 0; slot < limit; ++slot) {
        struct flock lock{.l_type = F_WRLCK, .l_start = static_cast<off_t>(slot), .l_len = 1};
        if (fcntl(file.get(), F_SETLK, &lock) == 0) return file;
        if (errno != EAGAIN && errno != EACCES) sys::fail_errno("cannot count your sessions");
    }
    sys::fail(policy::reason_of("sessions_limit", policy.value("sessions_limit")), " allows you ",
              sys::counted(limit, "session"),
              " on this host; `agent-sandbox ps` lists yours, and `agent-sandbox stop` ends one");
}

} // namespace launcher
