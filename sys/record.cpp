#include "sys/record.hpp"

namespace sys {

std::string_view take_netstring(std::string_view& bytes) {
    const size_t colon = bytes.find(':');
    const auto size = colon == std::string_view::npos ? std::nullopt : to_number(bytes.substr(0, colon));
    if (!size || *size > bytes.size() - colon - 1) fail("malformed record: bad length");
    const std::string_view content = bytes.substr(colon + 1, *size);
    bytes.remove_prefix(colon + 1 + *size);
    return content;
}

} // namespace sys
