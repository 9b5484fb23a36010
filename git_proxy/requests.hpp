// The serving of one stub's request: the checks, and the real ssh or ssh-keygen.
#pragma once

#include "policy/wire/service_config.hpp"

namespace git_proxy {

void serve(const policy::GitProxyConfig& config, int socket);

} // namespace git_proxy
