// The findings that `doctor` and `verify` report, and the checks that make them.
#pragma once

#include "policy/config/config.hpp"

#include <chrono>

namespace launcher {

// For each command that `verify` runs.
// A job may have to queue, and `sbatch --wait` looks only every 32 seconds.
inline constexpr std::chrono::seconds verify_timeout{180};

enum class Verdict : std::uint8_t { ok, note, problem, works, held, absent, untested, failed };

struct Finding {
    std::string check;
    Verdict verdict;
    std::string detail;
    std::string remedy = {};

    [[nodiscard]] bool is_failure() const {
        return verdict == Verdict::problem || verdict == Verdict::failed;
    }
};
using Findings = std::vector<Finding>;

// mount_health.cpp. Adds the paths of those that are HUNG.
Findings check_mounts(sys::Strings& hung);

// site_checks.cpp: whether jobs from a sandbox behave like others under this site's configuration.
struct SiteCheck {
    const policy::Session& session;
    sys::Strings launcher; // the words that start a sandbox
    std::string job_name;
    int interruption; // readable when the user wants to stop
};
Findings check_site(const SiteCheck& check);

// WITH_JOBS, each submits some.
Findings doctor(const policy::Launch& launch, bool with_jobs);
Findings verify(const policy::Launch& launch, bool with_jobs);

} // namespace launcher
