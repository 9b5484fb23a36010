// Planning for a backend that cannot mount. The sandbox's own files are then made in a directory on the host,
// the plan's root, each at ROOT/PATH. Granted paths among them are links, and HOME, TMPDIR and PATH lead
// there.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// A private home cannot hold the links, since a native sandbox has mount points at their places. So $HOME is
// then a view: a directory in the store, with those links and one to each entry of the private home.
bool is_in_view(const Plan& plan, const std::string& path);

// Fills in the plan's `relocated`, and changes its variables to lead into its root.
void relocate(Plan& plan, const Session& session, const host::Host& host);

// path_rules.cpp: what Landlock is to allow. Warns of the directories in which that stops ordinary work.
std::vector<PathRule> plan_path_rules(Plan& plan, const host::Host& host);

} // namespace policy
