// What a process finds inside a sandbox: its rules, and the proof that a task has been confined.
#pragma once

#include "policy/plan/explain.hpp"

namespace sandbox {

bool is_inside_sandbox();
policy::Rules rules_inside();

// The proof is an open memory file that holds the plan's Variables. Whoever confines a task leaves it for the
// job entry. The agent could set a variable in its place, but cannot open a descriptor in a child of
// slurmstepd. Returns its number, which stays open across exec.
int leave_proof(const policy::Variables& variables);
std::optional<policy::Variables> take_proof();

} // namespace sandbox
