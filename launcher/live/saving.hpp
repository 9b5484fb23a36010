// Writing a grant into the project's config file.
#pragma once

#include "policy/config/config.hpp"
#include "policy/plan/live_grants.hpp"

namespace launcher {

// Returns the file's path, which is empty if a launch has the path anyway. Throws, with nothing written, if
// the grant would not hold in the next launch.
std::string save_grant(const policy::Launch& launch, const policy::Target& target);

} // namespace launcher
