#pragma once

#include <string>

namespace sandbox {

// An agent can use up namespaces or processes, and must not get a weaker sandbox for it. So this throws if
// the FAILURE says that something has run out, unless the site has switched off one of those KINDS of
// namespace.
void refuse_exhaustion(const std::string& failure, std::string_view kinds);

} // namespace sandbox
