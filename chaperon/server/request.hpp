// The handling of one request, from its line in the log to the stub's last instruction.
#pragma once

#include "chaperon/request/caller.hpp"

namespace chaperon {

void serve(const Context& context, int socket);

} // namespace chaperon
