// The output of the reporting commands, as text or as JSON.
#pragma once

#include "launcher/diagnose/findings.hpp"
#include "launcher/launch.hpp"
#include "policy/plan/explain.hpp"

namespace launcher {

std::string show_policy(const policy::Policy& policy, bool json);
std::string show_check(const Prepared& prepared, bool json);
std::string show_plan(const Prepared& prepared, const sys::Strings& command, bool json);
std::string show_explanation(const policy::Explanation& explanation, bool json);
std::string show_findings(const Findings& findings, bool json);

} // namespace launcher
