// Adding an entry to a list in a TOML file that a person has written.
#pragma once

#include "policy/model/settings.hpp"

#include <string>

namespace policy {

// TEXT with ENTRY at the end of the list, and with everything else as it was. Throws unless both the text and
// the result load, and the result has the entry.
std::string with_entry(const std::string& text, const std::string& file, Key list, const std::string& entry);

} // namespace policy
