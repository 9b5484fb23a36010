// The checks on `scontrol update`.
#pragma once

#include "chaperon/scope/scope.hpp"

namespace chaperon {

// Checks the words after `scontrol update`, and returns those for the real one.
sys::Strings check_update(const Caller& caller, Scope& scope, const sys::Strings& words);

// Denies ACTION on a job in LIST that was submitted outside: the agent would decide when or how that runs.
void require_tagged(const Scope& scope, const std::string& list, const std::string& action);

// Runs CLIENT, which has the CHECKED words. When a job shrinks, scontrol writes two scripts that set its
// variables anew, and this passes them to the caller's directory.
Client::Output run_update(const Caller& caller, Client& client, const sys::Strings& checked);

} // namespace chaperon
