#include "sandbox/backends/exhaustion.hpp"

#include "sys/file.hpp"

#include <array>

namespace sandbox {

constexpr std::array exhaustion_codes = {EAGAIN, ENOMEM, EMFILE, ENFILE, ENOSPC};

void refuse_exhaustion(const sys::Error& failure, std::string_view kinds) {
    const auto is_off = [](const std::string& kind) {
        return sys::read_if_able(sys::cat("/proc/sys/user/max_", kind, "_namespaces")) == "0\n";
    };
    if (failure.code() == ENOSPC && std::ranges::any_of(sys::words(kinds), is_off)) return;
    if (sys::contains(exhaustion_codes, failure.code()))
        sys::fail(failure.what(), "; something of yours may have used up processes or namespaces");
}

sys::Error error_in_message(const std::string& message) {
    for (const int code : exhaustion_codes)
        if (sys::includes(message, sys::describe_errno(code))) return sys::Error(message, code);
    return sys::Error(message, sys::includes(message, "ENOSPC") ? ENOSPC : 0);
}

} // namespace sandbox
