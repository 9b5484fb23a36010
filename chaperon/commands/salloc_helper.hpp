// The helper that the real salloc runs as its command, to keep the allocation open. The user's own command
// runs inside the sandbox, as the stub's child.
#pragma once

#include <string_view>

namespace chaperon {

inline constexpr std::string_view salloc_helper_argument = "hold";

// Sends the stub the allocation's variables and each signal, and ends with the wait status that comes back.
int run_salloc_helper(int socket);

} // namespace chaperon
