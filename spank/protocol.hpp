// What the shim, in slurmstepd, and the step program say to each other.
#pragma once

#include "sandbox/confinement.hpp"

namespace spank {

// step ticket PROJECT           as the submitter: prints a ticket
// step supervise UID GID GID... as root, with the shim on this descriptor
inline constexpr int shim_socket = 3;

struct StepRequest {
    sys::Environment environment;
    std::string job, step;
    std::string script; // of a batch step
    std::string terminal;
    bool one_task = true;

    static auto fields(auto& self) {
        return std::tie(self.environment, self.job, self.step, self.script, self.terminal, self.one_task);
    }
};

// The namespaces ride on it, unless it is an error. Root uses only those, and leaves the rest to the task.
struct StepReply {
    std::string error;
    sandbox::Confinement confinement;
    bool from_chaperon = false; // the task is the job entry, which does the rest
    sys::Strings warnings;

    static auto fields(auto& self) {
        return std::tie(self.error, self.confinement, self.from_chaperon, self.warnings);
    }
};

} // namespace spank
