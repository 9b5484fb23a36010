// The paths that are fixed: those of the system, and ours on the host and inside a sandbox.
#pragma once

#include <cstdlib>
#include <string>

#include <sys/types.h>

namespace host {

inline constexpr const char* default_path = "/usr/local/bin:/usr/bin:/bin";

// Whether mounting the host's PATH would undo the sandbox: /proc, /dev, /run and the like.
bool is_reserved(const std::string& path);
// The sandbox must not be able to write or replace these, since Slurm starts a site's TaskProlog inside.
bool is_system_directory(const std::string& path);

// The user's private directory inside.
std::string runtime_directory(uid_t uid);
// It holds the roots and temporary files of the user's sandboxes on this host, and none of them can see the
// others.
std::string roots_directory(uid_t uid, const std::string& parent = "/tmp");

} // namespace host

// Where things are inside every sandbox.
namespace inside {
inline constexpr const char* directory = "/run/agent-sandbox";
inline constexpr const char* programs = "/run/agent-sandbox/bin";
inline constexpr const char* rules = "/run/agent-sandbox/rules";
inline constexpr const char* pins = "/run/agent-sandbox/pins";
inline constexpr const char* chaperon_socket = "/run/agent-sandbox/chaperon";
inline constexpr const char* broker_socket = "/run/agent-sandbox/broker";
inline constexpr const char* guard_socket = "/run/agent-sandbox/guard";
inline constexpr const char* request_socket = "/run/agent-sandbox/requests";
inline constexpr const char* git_library = "/run/agent-sandbox/git-files.so";
inline constexpr const char* system_git = "/run/agent-sandbox/git";
inline constexpr const char* log_socket = "/run/agent-sandbox/job-log";
inline constexpr const char* docker_socket = "/run/agent-sandbox/docker.sock";
inline constexpr const char* callback_socket = "/run/agent-sandbox/callbacks";
inline constexpr const char* git_socket = "/run/agent-sandbox/git-proxy";
inline constexpr const char* git_ssh = "/run/agent-sandbox/git-ssh";
inline constexpr const char* authority = "/run/agent-sandbox/authority.pem";

// For programs inside: where one of these is, in a sandbox that may be relocated.
inline constexpr const char* root_variable = "SANDBOX_ROOT";
inline std::string find(const std::string& path) {
    const char* root = std::getenv(root_variable);
    return root == nullptr ? path : root + path;
}
} // namespace inside
