// Just enough netlink for a few fixed requests. The usual libraries are under the GPL, or cannot be linked
// statically.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandbox::netlink {

template <class T>
std::string bytes(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(std::uint16_t type, std::string_view value);
std::string nested(std::uint16_t type, std::string_view attributes);
std::string text(std::uint16_t type, std::string_view value);
// In network byte order, as nftables takes numbers.
std::string number(std::uint16_t type, std::uint32_t value);

std::string message(std::uint16_t type, std::uint16_t flags, std::string_view body);

// Sends MESSAGES at once. Throws, naming WHAT, if the kernel refuses any.
void request(int protocol, std::string_view messages, std::string_view what);

} // namespace sandbox::netlink
