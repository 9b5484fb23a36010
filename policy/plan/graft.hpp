// A graft is the part of a new plan that is added to a running sandbox: one tree of mounts, which is built
// aside and then attached in one step.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

struct Graft {
    Layout tree;       // its first mount is the top
    sys::Strings kept; // those of its mounts that the sandbox has already, and which are cloned from there
    std::vector<Mount> links; // to make beside it
    sys::Strings sealed; // those of the top and the links whose way leads only through sealed directories
};

// For the mounts that PLAN has at and below PATH. Throws if those cannot be had without a launch. Afterwards
// PRESENT, the sandbox's layout, has them.
Graft plan_graft(Layout& present, const Plan& plan, const std::string& path);

} // namespace policy
