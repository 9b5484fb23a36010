// Takes the secrets out of a start-up or config file, and leaves the rest so that it still works.
#pragma once

#include "policy/policy.hpp"

namespace policy {

enum class Syntax : std::uint8_t {
    shell,
    other, // keys and values, as git, YAML, JSON and editors write them
};

// A value goes if the policy blocks a variable of its name, if it has the form of a secret, or if it is one
// of KNOWN. In a shell's syntax the assignment goes too, since even an empty one would replace a credential's
// placeholder.
std::string without_secrets(std::string_view text, Syntax syntax, const Policy& policy,
                            const sys::Strings& known = {});

} // namespace policy
