#pragma once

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
} // namespace inside

} // namespace policy
