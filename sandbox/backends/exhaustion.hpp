// A guard against falling back to a weaker sandbox because an agent has used up namespaces or processes.
#pragma once

#include "sys/error.hpp"

#include <string>

namespace sandbox {

// Throws if FAILURE means that something has run out. ENOSPC does not count if the site has switched off one
// of those KINDS of namespace.
void refuse_exhaustion(const sys::Error& failure, std::string_view kinds);

// Guesses the errno from a MESSAGE of bwrap or firejail, which give nothing else. It is 0 unless it is one of
// those.
sys::Error error_in_message(const std::string& message);

} // namespace sandbox
