// The copying of one project's conversations, for agents that keep those of all projects in one directory. A
// file is copied where the other side's is older. No link is followed or copied.
#pragma once

#include "policy/plan/plan.hpp"

namespace sandbox {

// Searches all of the host's only for the agent that is launched. Otherwise it updates those that are there.
void copy_conversations_in(const policy::SharedConversations& shared, const std::string& project);
// One that the host lacks is copied only if it has changed since that time, or else the user has removed it.
// Returns whether there was anything to copy.
bool copy_conversations_out(const policy::SharedConversations& shared, const std::string& project,
                            const timespec& since);

} // namespace sandbox
