// The messages on a sandbox's request socket. Each connection has one packet with a Request, and one Reply.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace policy {

inline constexpr size_t max_request_size = 8192, max_reason_size = 500;
inline constexpr unsigned long default_request_seconds = 300, max_request_seconds = 86'400;

struct Request {
    enum class Kind : std::uint8_t {
        path,
        host,
        rules, // for `explain`: the reply has a file with the Rules, if they have changed since the start
        repository,
    };
    Kind kind = Kind::path;
    std::string target = {};
    bool write = false;
    std::string why = {};
    unsigned long seconds = default_request_seconds;
};

struct Reply {
    bool granted = false;
    std::string text;
};

} // namespace policy
