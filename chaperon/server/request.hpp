#pragma once

#include "chaperon/request/caller.hpp"

namespace chaperon {

// Serves the one request on that connection, from the log's line to the stub's last order.
void serve(const Context& context, int socket);

} // namespace chaperon
