// The filter for an agent's own settings files.
#pragma once

#include "policy/model/session.hpp"

namespace policy {

// Takes out the secrets of MCP servers, as without_secrets judges them, and the settings for other projects.
// The agent's own keys stay. NAME is the file's.
std::string for_one_project(const std::string& text, const std::string& name, const Session& session,
                            sys::Strings& known);

} // namespace policy
