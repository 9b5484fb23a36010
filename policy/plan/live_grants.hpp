// What a grant or a denial does to a session that is running. Each is an entry in one of the policy's lists,
// so the planner treats it like a line of config.
#pragma once

#include "policy/plan/explain.hpp"

namespace policy {

// The mailbox holds these, so only append members.
struct Target {
    bool is_host = false;
    std::string text; // a canonical path, or HOST, HOST:PORT or @SET, or a repository's URL
    bool write = false;
    std::map<std::string, std::string> links = {}; // by which the path was asked for
    bool is_own_host = false;   // the user knows that the name leads to one of the sandbox's own hosts
    bool is_repository = false; // one that git reaches over SSH; to write is to push

    [[nodiscard]] bool is_path() const { return !is_host && !is_repository; }
    // As in "write access to /data".
    [[nodiscard]] std::string describe() const;
    // Whether an answer for this is one for OTHER too, leaving aside writing.
    [[nodiscard]] bool covers(const Target& other) const;
    // The list that grants it.
    [[nodiscard]] Key key() const;
};

// Each throws unless a config file could name it.
Target host_target(const std::string& text);
Target repository_target(const std::string& url, bool write);
Target path_target(const host::Route& route, bool write);

bool is_granted(const Rules& rules, const Target& target);

// Each changes the session and the RULES that its sandbox has. If a rule stands in the way, it throws an
// error that names the rule, and changes nothing.
void grant_host(Session& session, Rules& rules, const Target& target);
void deny_host(Session& session, Rules& rules, const Target& target);
void grant_repository(Session& session, Rules& rules, const Target& target);
// The same as deny_host, for a session that has no sandbox yet.
void block_host(Policy& policy, const Target& target);

// Adds the path to the session, and returns the plan for that. If a rule stands in the way, it throws an
// error that names the rule. Where none does but the path is missing or out of the user's reach, the code is
// ENOENT.
Plan grant_path(Session& session, const Target& target, const host::Host& host, const PlanInputs& inputs);

// What the user should know before they grant a path, a phrase each. The RULES have the grant.
sys::Strings notes_on(const Target& target, const Rules& rules, const host::Host& host);

} // namespace policy
