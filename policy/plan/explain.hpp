// The answers of `agent-sandbox explain`: what a sandbox allows, by which rule, and how to change that.
#pragma once

#include "policy/plan/plan.hpp"

namespace policy {

// As much of a plan as is needed to explain it. Every sandbox holds a copy.
struct Rules {
    Policy policy;
    Layout layout;
    std::vector<Restriction> restrictions;
    sys::Strings set_variables;
    std::string home; // canonical
    std::string config_directory;
    Network network;
    std::string unenforced; // the backend's
    sys::Strings toolchains = {};
    sys::Strings masked_logins = {};                  // files
    std::map<std::string, std::string> readable = {}; // as in an Injection
};

Rules rules_of(const Session& session, const host::Host& host, const Plan& plan);

struct Explanation {
    std::string target;
    std::string verdict; // one word
    std::string meaning;
    Reason rule;
    std::string advice = {};     // how to change it, or why that cannot be done
    std::string line = {};       // of config, if one would do
    std::string file = {};       // for that line
    std::string write_line = {}; // to put there instead, if the path is to be writable too
    std::string request = {};    // the command by which to ask for it without a new launch
};

// Whether writing there could change what runs outside: programs, libraries, and the settings in dot files.
bool may_run_outside(const Rules& rules, const std::string& path);
// The rule that hides PATH or, unless HIDDEN, keeps it from being written; null if none.
const Restriction* restriction_on(const Rules& rules, const std::string& path, bool hidden);

// PATH is canonical.
Explanation explain_path(const Rules& rules, const std::string& path);
Explanation explain_variable(const Rules& rules, const std::string& name,
                             std::optional<std::string_view> value = {});
// TARGET is HOST or HOST:PORT. It is not looked up.
Explanation explain_host(const Rules& rules, const std::string& target);

} // namespace policy
