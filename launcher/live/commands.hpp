// The subcommands that deal with a session while it runs. Each returns an exit status.
#pragma once

#include "launcher/arguments.hpp"
#include "policy/plan/explain.hpp"

namespace launcher {

// Inside.
int request(const Arguments& arguments);
// The sandbox's rules, with its live grants.
policy::Rules current_rules();

int list_requests(const Arguments& arguments);
// For allow and deny.
int answer_request(const Arguments& arguments);
int enter(const Arguments& arguments);

} // namespace launcher
