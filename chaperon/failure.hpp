// The exceptions by which a request ends early.
#pragma once

#include "sys/error.hpp"

namespace chaperon {

// What the sandbox does not allow. The message names the request, the reason and what to do instead.
struct Denial : sys::Error {
    using sys::Error::Error;
};

template <class... Parts>
[[noreturn]] void deny(const Parts&... parts) {
    throw Denial(sys::cat(parts...));
}

// A budget does not allow it.
struct BudgetDenial : Denial {
    using Denial::Denial;
};

template <class... Parts>
[[noreturn]] void deny_budget(const Parts&... parts) {
    throw BudgetDenial(sys::cat(parts...));
}

// What the real command would not accept either, in its words and with its exit status.
struct SlurmError : std::runtime_error {
    explicit SlurmError(const std::string& lines, int exit_status = 1)
        : std::runtime_error(lines), status(exit_status) {}
    int status;
};

} // namespace chaperon
