// The exception that all our code throws, and the functions that throw, catch and print it.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace sys {

// The exit status of our own failures, as env(1) and timeout(1) use it.
inline constexpr int failure_status = 125;

// Joins text and numbers into one string.
template <class... Parts>
std::string cat(const Parts&... parts) {
    std::string text;
    [[maybe_unused]] const auto append = [&]<class Part>(const Part& part) {
        if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>)
            text += std::to_string(part);
        else
            text += part;
    };
    (append(parts), ...);
    return text;
}

class Error : public std::runtime_error {
public:
    explicit Error(const std::string& message, int code = 0) : std::runtime_error(message), code_(code) {}
    // The errno behind the failure, or 0.
    [[nodiscard]] int code() const { return code_; }

private:
    int code_;
};

std::string describe_errno(int code);

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
    throw Error(cat(parts...));
}

template <class... Parts>
[[noreturn]] void fail_errno(const Parts&... parts) {
    const int code = errno;
    throw Error(cat(parts..., ": ", describe_errno(code)), code);
}

// Passes a system call's result through, or throws "PARTS: description of errno".
template <class Result, class... Parts>
Result check(Result result, const Parts&... parts) {
    if (result < 0) fail_errno(parts...);
    return result;
}

// Runs WORK. Returns the message of what it throws, which is empty only if it throws nothing.
std::string error_of(const auto& work) try {
    work();
    return {};
} catch (const std::exception& error) {
    return *error.what() == 0 ? "an error without a message" : error.what();
}

// Runs WORK, and puts "PLACE: " before the message of an error.
auto with_context(std::string_view place, const auto& work) try {
    return work();
} catch (const Error& error) {
    fail(place, ": ", error.what());
}

// Escapes control characters, so that foreign text cannot forge a line or drive a terminal.
std::string printable(std::string_view text);

// Writes "PREFIX: MESSAGE" to stderr as one printable line.
void report(std::string_view message, std::string_view prefix = "agent-sandbox") noexcept;

// Runs BODY and returns its exit status, which is 0 if it returns nothing. An exception becomes one message
// on stderr, and failure_status.
template <class Body>
int guarded(const Body& body) noexcept try {
    if constexpr (std::is_void_v<decltype(body())>)
        return body(), 0;
    else
        return body();
} catch (const std::exception& error) {
    report(error.what());
    return failure_status;
}

} // namespace sys
