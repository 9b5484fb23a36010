#include "sandbox/backends/exhaustion.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <array>

namespace sandbox {

void refuse_exhaustion(const std::string& failure, std::string_view kinds) {
    const auto says = [&](const std::string& words) { return failure.find(words) != std::string::npos; };
    const auto is_off = [](const std::string& kind) {
        return sys::read_if_able(sys::cat("/proc/sys/user/max_", kind, "_namespaces")) == "0\n";
    };
    if (std::ranges::any_of(std::array{EAGAIN, ENOMEM, EMFILE, ENFILE}, says, sys::describe_errno) ||
        ((says(sys::describe_errno(ENOSPC)) || says("ENOSPC")) &&
         std::ranges::none_of(sys::words(kinds), is_off)))
        sys::fail(failure, "; something of yours may have used up processes or namespaces");
}

} // namespace sandbox
