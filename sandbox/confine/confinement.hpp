// The restrictions that each process applies to itself, once it is in the sandbox's namespaces.
#pragma once

#include "sandbox/confine/expectations.hpp"

namespace sandbox {

struct Confinement {
    std::string filter;
    policy::Limits limits;
    bool private_ipc = true;
    // Processes that apply Landlock separately cannot read each other's memory, which MPI ranks do.
    bool landlock = true;
    policy::Variables variables;
    policy::Network::Capture capture = policy::Network::Capture::none;
    std::string broker = {}; // its socket, if the filter stops calls for one
    // These are only for backends other than the native one.
    std::vector<policy::PathRule> path_rules = {};
    unsigned long landlock_version = 0;
    std::vector<Expectation> expectations = {};

    sys::Strings socket_places = {}; // for restrict_with_landlock
    bool allows_mounts = false;
    std::string staging_directory = {}; // what is in it is the job's own log

    // Whether Landlock keeps it from opening its stdio again with more access.
    [[nodiscard]] bool has_file_rules() const {
        return (!path_rules.empty() || (landlock && !allows_mounts)) &&
               landlock_version >= policy::landlock_has::truncation;
    }
};

bool needs_broker(const policy::Plan& plan);
Confinement confinement_of(const policy::Plan& plan, bool one_task);

// For a process that joins the sandbox later. Its stdio must be no file of the host's.
Confinement visitors_confinement_of(policy::Plan plan);

void confine(const Confinement& confinement);

} // namespace sandbox
