// The merging of git's config files, and the settings that an agent may make without asking.
#pragma once

#include "policy/model/git_config.hpp"

#include <functional>

namespace held {

// TARGET, with each setting that differs between FROM and TO as it is in TO.
std::string with_changes(const std::string& target, const std::string& from, const std::string& to);

// What the config's place says about a value that is a path.
struct PathJudge {
    std::function<bool(const std::string&)> is_safe_remote, is_safe_checkout;
    sys::Strings rewritten = {}; // the starts of the URLs that the user's config sends elsewhere
};

// ACCEPTED, with those of CHANGED's changes that can neither run a program nor send git to other files.
std::string with_harmless_changes(const std::string& accepted, const std::string& changed,
                                  const PathJudge& judge);

// Whether they differ only in layout and comments.
bool have_same_settings(const std::string& one, const std::string& other);

// Of its remotes and submodules.
sys::Strings urls_in(const std::string& config);

} // namespace held
