#pragma once

#include "policy/plan.hpp"

namespace sandbox {

// The part of a plan that each process takes on by itself, once it is in the sandbox's namespaces.
struct Confinement {
    std::string filter;
    unsigned long process_limit = 0;
    bool private_ipc = true;
    // Processes that apply Landlock separately cannot read each other's memory, which MPI ranks do.
    bool landlock = true;
    policy::Variables variables;
    policy::Network::Capture capture = policy::Network::Capture::none;

    static auto fields(auto& self) {
        return std::tie(self.filter, self.process_limit, self.private_ipc, self.landlock, self.variables,
                        self.capture);
    }
};

void confine(const Confinement& confinement);

// The plugin leaves a memory file of this name open in the tasks that it has confined. It holds the
// encoded Variables.
inline constexpr const char* proof_name = "agent-sandbox-confined";

} // namespace sandbox
