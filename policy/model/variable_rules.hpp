// Which environment variables the policy keeps out of a sandbox.
#pragma once

#include "policy/model/policy.hpp"

namespace policy {

// Slurm keeps variables with this prefix under every --export.
inline constexpr const char* ticket_variable = "SLURM_SPANK_AGENT_TICKET";
// The job is spread over the variables with this prefix and a number.
inline constexpr std::string_view job_variable = "AGENT_SANDBOX_JOB_";

struct VariableRule {
    bool blocked = false;
    Reason reason;
    bool admin = false;
    bool by_value = false;
    bool is_exempt = false; // allowed_env_vars has lifted a block
};

// Without a VALUE, only the name is judged.
VariableRule rule_for_variable(const Policy& policy, const std::string& name,
                               std::optional<std::string_view> value = {});

} // namespace policy
