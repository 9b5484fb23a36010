#pragma once

#include "policy/plan.hpp"

namespace policy {

// What the supervisor tells a chaperon, on its stdin.
struct Briefing {
    Session session;
    Layout layout;
    std::string job;                 // the one that the sandbox runs in, if any
    sys::Environment site_variables; // by which the real clients find the cluster

    static auto fields(auto& self) {
        return std::tie(self.session, self.layout, self.job, self.site_variables);
    }
};

// The chaperon's other descriptors.
inline constexpr int chaperon_listener = 3;
inline constexpr int chaperon_lifeline = 4;

} // namespace policy
