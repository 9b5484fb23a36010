// slurmstepd opens the logs of a hand-typed job outside any sandbox, where an earlier job may have left a
// link to
// ~/.bashrc. So it opens them in the log view: the host's mounts, but with no link followed in the
// directories that the sandbox can write.
#pragma once

#include "policy/host.hpp"
#include "policy/session.hpp"
#include "sys/fd.hpp"

namespace spank {

sys::Strings writable_directories(const policy::Session& session, const policy::Host& host);

class LogView {
public:
    // Starts a process that keeps the right to mount, and that alone can hand a view to slurmstepd.
    LogView();

    // Returns why it could not, or nothing.
    std::string make(const sys::Strings& directories);

private:
    sys::Fd socket_;
    pid_t process_ = 0;
};

} // namespace spank
