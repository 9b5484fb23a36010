// The real salloc keeps an allocation while its command runs. That command is the holder, and the user's own
// runs inside, as the stub's child.
#pragma once

#include <string_view>

namespace chaperon {

inline constexpr std::string_view holder_argument = "hold";

// Sends the stub the allocation's variables and each signal, and ends with the wait status that comes back.
int hold(int socket);

} // namespace chaperon
