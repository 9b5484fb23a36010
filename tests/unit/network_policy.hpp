#pragma once

#include "policy/model/policy.hpp"

// Rules are words. + marks an exception, and ! before that the admin's.
inline policy::Policy policy_with(const std::string& rules) {
    policy::Policy policy;
    for (const auto& word : sys::words(rules))
        (word.find('+') == std::string::npos ? policy.list("network_blocklist")
                                             : policy.list("network_blocklist_except"))
            .push_back({word.substr(word.find_first_not_of("!+")), "f:1", word.starts_with('!')});
    return policy;
}
