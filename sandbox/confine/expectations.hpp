// A check of a sandbox that another program has built, by paths that an agent may have been changing. Before
// the command starts, its process compares what it can reach with what the supervisor saw on the host.
#pragma once

#include "policy/plan/plan.hpp"

namespace sandbox {

struct Expectation {
    enum class Kind : std::uint8_t { out_of_reach, present, read_only };
    Kind kind = Kind::present;
    std::string path;
    std::string identity; // of the host's file
};

// Outside. HOME is canonical. MISSING gets the optional mounts that are not there, and so must not be made.
std::vector<Expectation> expectations_of(const policy::Plan& plan, const std::string& home,
                                         sys::Strings& missing);
// Inside, and confined. Throws at the first that does not hold.
void check_expectations(const std::vector<Expectation>& expectations);

} // namespace sandbox
