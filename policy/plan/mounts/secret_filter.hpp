// The filter that takes the secrets out of a start-up or config file, and leaves a file that still works.
#pragma once

#include "policy/model/policy.hpp"

namespace policy {

enum class Syntax : std::uint8_t {
    shell,
    code,  // of an editor or tmux, where only text in quotes is taken for a value
    other, // keys and values, as in the files of git and conda
};

// A value goes if the policy blocks a variable of its name, if it has the form of a secret, or if it is one
// of KNOWN. In a shell's syntax the assignment goes too, since even an empty one would replace a credential's
// placeholder. What goes
// for its name is added to KNOWN.
std::string without_secrets(std::string_view text, Syntax syntax, const Policy& policy, sys::Strings& known);

// Whether a secret's value cannot be mistaken for a path or a word, and so can be looked for anywhere.
bool is_distinctive(std::string_view secret);

} // namespace policy
