#include "sys/record.hpp"

namespace sys {

std::string_view take_netstring(std::string_view& bytes) {
    constexpr size_t most_digits = 18;
    size_t size = 0;
    size_t colon = 0;
    for (; colon < std::min(bytes.size(), most_digits) && bytes[colon] >= '0' && bytes[colon] <= '9'; ++colon)
        size = size * 10 + static_cast<size_t>(bytes[colon] - '0');
    if (colon == 0 || colon == bytes.size() || bytes[colon] != ':' || size >= bytes.size() - colon)
        fail("malformed record: bad length");
    const std::string_view content(bytes.data() + colon + 1, size);
    bytes = {content.data() + size, bytes.size() - colon - 1 - size};
    return content;
}

} // namespace sys
