// A directory on this host for a sandbox's temporary files. A janitor process removes it afterwards, even if
// its owner is killed, and also removes those that a killed janitor has left.
#pragma once

#include "policy/model/session.hpp"
#include "sys/process.hpp"

namespace sandbox {

// A new path on a disk; empty if this host has none for temporary files. The steps of a JOB all get the same,
// and get one in memory if need be, unless that is full too.
std::string temporary_path(const std::string& job = {});

// Whether a sandbox's directories could be made in that one.
bool has_room(const std::string& directory);

class TemporaryDirectory {
public:
    // Call it while the process has one thread. A job's directory stays until the job has ended, or until the
    // step that IS_LAST has.
    TemporaryDirectory(const std::string& path, const policy::Session& session, bool is_last = true);
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory();

private:
    sys::Child janitor_;
};

} // namespace sandbox
