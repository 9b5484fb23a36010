// The removal of secrets from every line of the logs and the audit trail.
#pragma once

#include <string>

namespace audit {

// From now on, for this process and its children.
void keep_out_of_logs(const std::string& secret);

// Without those secrets, and without the values of fields that are named like one.
std::string redacted(std::string line);

} // namespace audit
