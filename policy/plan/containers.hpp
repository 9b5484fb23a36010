// What Apptainer and Singularity need inside. They run in a user namespace of their own, where the kernel
// locks the sandbox's mounts, so a container needs no rules of its own.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// Those of the launch, and in a job those of the node.
sys::Strings container_programs_of(const Session& session, const host::Host& host, const PlanInputs& inputs);
// Why containers cannot run in this sandbox; empty if they can.
std::string obstacle_to_containers(const Session& session, const host::Host& host, const PlanInputs& inputs);
// Call it once the plan has its layout.
void direct_containers(Plan& plan, const Session& session, const host::Host& host);

} // namespace policy
