// What `doctor` and `verify` report.
#pragma once

#include "policy/config.hpp"

namespace launcher {

struct Finding {
    std::string check;
    std::string verdict; // one word, in capitals if it is a failure
    std::string detail;
    std::string remedy = {};

    [[nodiscard]] bool is_failure() const { return verdict != sys::lower(verdict); }
};
using Findings = std::vector<Finding>;

// WITH_JOBS, each submits some.
Findings doctor(const policy::Launch& launch, bool with_jobs);
Findings verify(const policy::Launch& launch, bool with_jobs);

} // namespace launcher
