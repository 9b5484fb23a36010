#include "sys/error.hpp"

#include "sys/text.hpp"

#include <system_error>

#include <unistd.h>

namespace sys {

std::string describe_errno(int code) { return std::generic_category().message(code); }

std::string printable(std::string_view text) {
    std::string result;
    int continuation = 0; // bytes that the current UTF-8 character still needs
    for (size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
        bool plain = byte >= 0x20 && byte < 0x7f;
        if (byte >= 0x80 && byte < 0xc0) {
            plain = continuation > 0;
            continuation -= plain ? 1 : 0;
        } else if (byte >= 0xc2 && byte <= 0xf4) {
            plain = byte != 0xc2 || next >= 0xa0; // U+0080 to U+009F are controls too
            continuation = !plain ? 0 : 1 + int{byte >= 0xe0} + int{byte >= 0xf0};
        } else {
            continuation = 0;
        }
        result += plain ? cat(text[i]) : "\\x" + to_hex(text.substr(i, 1));
    }
    return result;
}

void report(std::string_view message, std::string_view prefix) noexcept {
    const std::string line = cat(prefix, ": ", printable(message), "\n");
    [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
}

} // namespace sys
