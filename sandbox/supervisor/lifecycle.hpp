// The one function that starts, serves and ends a sandbox: for the launcher, the wrapper and the plugin.
#pragma once

#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/supervisor/egress.hpp"

namespace sandbox {

struct Setup {
    const policy::Session& session;
    const policy::Plan& plan;
    sys::Environment environment; // in which the user or Slurm started us
    Step step;
    NativeBackend* native = nullptr; // null if the plan has another backend
    // It gets the warnings of the start before the sandbox is built, and for a launch those of the end too.
    std::function<void(const sys::Strings&)> warn = [](const sys::Strings&) {};

    // Only for a launch.
    sys::Strings command = {};
    std::vector<Publication> publications = {};
    int jobs_listener = -1; // at the session's launch_port

    // Only for the plugin.
    std::unique_ptr<AutomountRelay> automounts = {};
    Grafter grafter = {};
    EgressSockets egress = {};
    sys::Strings fabric = {};
};

// A sandbox that is built, and in which nothing runs yet.
struct Sandbox {
    Backend& backend;
    JoinInfo join_info;
    Waiter serve_until; // the sandbox is served only during a call of this

    // Runs a command inside, and returns its wait status.
    [[nodiscard]] int run(const Invocation& invocation, const std::vector<int>& inherited = {}) const {
        return backend.run(join_info, invocation, inherited, serve_until);
    }
};

struct Outcome {
    int status = 0;
    bool has_records =
        false; // the chaperon or the gateway was used, and its records are in the audit trail by now
};

// The sandbox ends when WORK returns its wait status.
Outcome run_sandbox(Setup setup, const std::function<int(const Sandbox&)>& work);

} // namespace sandbox
