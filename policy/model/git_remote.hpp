// A repository that git reaches over SSH, and what the policy lets a sandbox do with one.
#pragma once

#include "policy/model/policy.hpp"

namespace policy {

struct GitRemote {
    std::string host; // perhaps after USER@
    std::string port; // empty for ssh's own choice
    std::string path; // as git names it to the server

    // None unless it is an SSH URL whose parts no program could take for an option or for shell syntax.
    static std::optional<GitRemote> parse(const std::string& url);
    [[nodiscard]] std::string url() const;
    bool operator==(const GitRemote&) const = default;
};

// Whether git would use SSH for it, however odd it is.
bool is_ssh_url(const std::string& url);

// The rule that no entry in git_fetch_urls or git_push_urls can lift; empty if there is none.
std::string rule_against(const Policy& policy, bool pushes);
// Whether one of those lists grants it.
bool is_listed(const Policy& policy, const GitRemote& remote, bool pushes);

} // namespace policy
