// The directory on the host that holds a fallback sandbox's own files. See
// policy/plan/fallback/relocation.hpp.
#pragma once

#include "sandbox/backends/native/root.hpp"

namespace sandbox {

// Makes it if it is missing. Throws if another user could be in it.
sys::Fd open_private_directory(const std::string& path);

class HostRoot {
public:
    // Also removes those that killed launchers have left.
    explicit HostRoot(std::string path);
    ~HostRoot();

    void add(const policy::Mount& file) const;
    void add(const Endpoint& endpoint) const;

private:
    std::string path_;
    sys::Fd lock_;
};

} // namespace sandbox
