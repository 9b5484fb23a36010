#pragma once

#include <cstdlib>
#include <string>

namespace policy {

// Where our own files are. It is found from the running program, so an installed tree can be moved.
struct Installation {
    std::string launcher;
    std::string programs; // chaperon, gateway, stub, entry and the like
    std::string profiles;
};

Installation this_installation();

// Where things are inside every sandbox.
namespace inside {
inline constexpr const char* directory = "/run/agent-sandbox";
inline constexpr const char* programs = "/run/agent-sandbox/bin";
inline constexpr const char* rules = "/run/agent-sandbox/rules";
inline constexpr const char* pins = "/run/agent-sandbox/pins";
inline constexpr const char* chaperon_socket = "/run/agent-sandbox/chaperon";
inline constexpr const char* broker_socket = "/run/agent-sandbox/broker";
inline constexpr const char* log_socket = "/run/agent-sandbox/job-log";
inline constexpr const char* docker_socket = "/run/agent-sandbox/docker.sock";
inline constexpr const char* authority = "/run/agent-sandbox/authority.pem";

// For programs inside: where one of these is, in a sandbox that may be relocated.
inline constexpr const char* root_variable = "SANDBOX_ROOT";
inline std::string find(const std::string& path) {
    const char* root = std::getenv(root_variable);
    return root == nullptr ? path : root + path;
}
} // namespace inside

} // namespace policy
