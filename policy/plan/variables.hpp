#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

struct VariableRule {
    bool blocked = false;
    std::string reason; // empty if no rule names the variable
    bool admin = false;
    bool by_value = false;
};

// Without a VALUE, only the name is judged.
VariableRule rule_for_variable(const Policy& policy, const std::string& name,
                               std::optional<std::string_view> value = {});

// How the host's environment changes on the way in.
void plan_variables(Plan& plan, const Session& session, const Host& host);

} // namespace policy
