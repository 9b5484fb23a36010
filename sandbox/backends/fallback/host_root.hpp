// The directory on the host that holds a fallback sandbox's own files. See
// policy/plan/fallback/relocation.hpp.
#pragma once

#include "sandbox/backends/native/root.hpp"
#include "sandbox/backends/temporary_directory.hpp"

namespace sandbox {

class HostRoot {
public:
    HostRoot(const std::string& path, const policy::Session& session)
        : path_(path), directory_(path, session) {}

    void add(const policy::Mount& file) const;
    void add(const Endpoint& endpoint) const;

private:
    std::string path_;
    TemporaryDirectory directory_;
};

} // namespace sandbox
