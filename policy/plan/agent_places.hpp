// The directories where a sandbox of the user's may have written, and so may have left a link.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"

namespace policy {

// The session's home directory and, if $HOME points elsewhere, the account's. Canonical.
sys::Strings homes_of(const Session& session, const host::Host& host);

// Whether an earlier sandbox may have had DIRECTORY as its project. Any that the user owns or can write
// counts, except those that are or hold the HOMES.
bool could_be_project(const host::Host& host, const sys::Strings& homes, const std::string& directory);

// The outermost directories that the session's policy makes writable, apart from the home directory. They do
// not come from a plan, since an agent can make planning fail.
sys::Strings writable_directories(const Session& session, const host::Host& host);

class AgentPlaces {
public:
    AgentPlaces(const Session& session, const host::Host& host)
        : host_(host), homes_(homes_of(session, host)), writable_(writable_directories(session, host)) {}

    // Whether a sandbox could have made what is at that canonical path.
    [[nodiscard]] bool holds(const std::string& path) const;
    // The first link on the route that a sandbox could have made; null if none.
    [[nodiscard]] const host::Route::Link* link_on(const host::Route& route) const;

private:
    const host::Host& host_;
    sys::Strings homes_, writable_;
};

// WAY is the path by which the user came to the session's project, or to a directory in it. Throws if an
// agent could have chosen where it leads.
void check_way_to_project(const Session& session, const host::Host& host, const std::string& way);

} // namespace policy
