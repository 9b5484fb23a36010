// The user's settings that run code outside may be links into the project, as when that is their repository
// of dotfiles.
#pragma once

#include "policy/plan/mounts/filesystem.hpp"

#include <array>

namespace policy {

inline constexpr std::array startup_files = {".bashrc",  ".bash_profile", ".bash_login", ".bash_logout",
                                             ".profile", ".zshenv",       ".zprofile",   ".zshrc",
                                             ".zlogin",  ".cshrc",        ".tcshrc",     ".login"};

// Those of git, ssh and the agents that are reached through a link in the home directory.
sys::Strings linked_settings(const Planning& planning);

} // namespace policy
