// Where a backend cannot mount, the sandbox's own files are made in a directory on the host, its *root*, each
// at ROOT/PATH. Granted paths among them are links, and HOME, TMPDIR and PATH lead there.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// It holds the roots of the user's sandboxes on this host, and none of them can see the others.
std::string roots_directory(uid_t uid);

// Fills in the plan's `relocated`, and turns its variables to its root.
void relocate(Plan& plan, const Session& session, const Host& host);

// path_rules.cpp: what Landlock is to allow. Warns of the directories in which that stops ordinary work.
std::vector<PathRule> plan_path_rules(Plan& plan, const Host& host);

} // namespace policy
