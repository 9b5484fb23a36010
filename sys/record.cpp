#include "sys/record.hpp"

#include <array>
#include <charconv>

namespace sys {

void close_netstring(std::string& bytes, size_t start) {
    std::array<char, 24> prefix{};
    char* end = std::to_chars(prefix.begin(), prefix.end() - 1, bytes.size() - start).ptr;
    *end = ':';
    bytes.insert(start, prefix.data(), static_cast<size_t>(end + 1 - prefix.data()));
}

void append_number(std::string& bytes, unsigned long number) {
    std::array<char, 24> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    bytes.append(digits.data(), static_cast<size_t>(end - digits.data()));
}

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
