// The choice of a backend. Which ones this host can run is found by trying them.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/error.hpp"

namespace sandbox {

struct Obstacle {
    std::string problem, remedy;
};

// None if the backend works.
std::optional<Obstacle> obstacle_to(policy::BackendKind backend, const policy::Policy& policy);

// The same for the native one. It starts a process, so call it while there is one thread.
std::optional<Obstacle> obstacle_to_native();
// Throws if the keeper has failed only because something has run out; see exhaustion.hpp.
Obstacle obstacle_in(const sys::Error& keeper_failure);

// Sets what in INPUTS depends on the backend: the one that the policy names, or else the strongest that
// works. Throws if there is none.
void choose_backend(const policy::Policy& policy, const std::optional<Obstacle>& to_native,
                    policy::PlanInputs& inputs);

// bwrap or firejail; empty if it is not installed. It is never looked for on PATH, which an agent may have
// filled.
std::string program_of(policy::BackendKind backend, const policy::Policy& policy);

} // namespace sandbox
