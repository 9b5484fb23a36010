// The choice of the project for a launch that does not name one. A sandbox can make and change a .git in all
// that it writes, so what it leaves there must neither widen the next project nor take rules from it.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"

#include <functional>

namespace policy {

// A session, as the config gives it for one possible project.
struct Candidate {
    Session session;
    sys::Strings warnings;
    sys::Strings matched_files; // those that are limited to some projects, and apply to this one
};

// The top of the repository that DIRECTORY lies in, or else the directory itself. LOAD reads the config.
Candidate choose_project(const host::Host& host, const std::string& directory,
                         const std::function<Candidate(const std::string&)>& load);

// Whether a sandbox has had that directory for its project.
bool has_been_project(const Session& session, const host::Host& host, const std::string& directory);

} // namespace policy
