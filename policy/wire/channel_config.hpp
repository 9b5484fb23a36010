// What the launcher gives the channel's program on stdin.
#pragma once

#include "policy/model/session.hpp"

namespace policy {

struct ChannelConfig {
    Session session; // as a launch would have it now; each launch loads its own
    Policy admin;    // the admin file alone
    sys::Environment source_environment;
    sys::Strings options, command; // for the launcher
    unsigned long umask = 0;
};

} // namespace policy
