// The search for the programs and libraries that a launch's environment uses. The planner decides which of
// them it can grant; see policy/plan/mounts/toolchain_files.cpp.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"

namespace policy {

// Below the home directory: the prefix into which pip, cargo, R and Julia install inside.
inline constexpr const char* install_prefix = ".local/sandbox";

Toolchains find_toolchains(const host::Host& host, const Session& session);

} // namespace policy
