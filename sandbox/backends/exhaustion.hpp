#pragma once

#include "sys/error.hpp"

#include <string>

namespace sandbox {

// An agent can use up namespaces or processes, and must not get a weaker sandbox for it. So this throws if
// the FAILURE says that something has run out, unless the site has switched off one of those KINDS of
// namespace.
void refuse_exhaustion(const sys::Error& failure, std::string_view kinds);

// Guesses the errno from a MESSAGE of bwrap or firejail, which give nothing else. It is 0 unless it is one of
// those.
sys::Error error_in_message(const std::string& message);

} // namespace sandbox
