// A launch: loading and planning it, and running its command.
#pragma once

#include "policy/config/config.hpp"
#include "sandbox/backends/backend_choice.hpp"
#include "sandbox/supervisor/supervisor.hpp"

namespace launcher {

// A launch that is planned, but not started.
struct Prepared {
    policy::Session session;
    policy::Plan plan;
    sys::Strings warnings; // those of loading, and then the plan's
};

// Changes nothing.
Prepared prepare(const host::Host& host, const policy::Launch& launch,
                 const std::optional<sandbox::Obstacle>& to_native, const policy::Captures& captures = {});

// Runs COMMAND in a new sandbox, and ends as it does.
[[noreturn]] void run(const policy::Launch& launch, const sys::Strings& command,
                      const std::vector<sandbox::Publication>& publications, mode_t umask);

void report_all(const sys::Strings& warnings);

} // namespace launcher
