// The real salloc keeps an allocation while its command runs. That command is the holder, and the user's own
// runs inside, as the stub's child.
#pragma once

#include <string_view>

namespace chaperon {

inline constexpr std::string_view salloc_helper_argument = "hold";

// Sends the stub the allocation's variables and each signal, and ends with the wait status that comes back.
int run_salloc_helper(int socket);

} // namespace chaperon
