// A test of whether a server belongs to a project's sandboxes, for those that share the host's network.
#pragma once

#include "sys/ip.hpp"

#include <functional>

#include <sys/types.h>

namespace host {

// Each of the project's sandboxes has an empty file at this path, and the host has none.
std::string project_marker(const std::string& project);

// This user's processes that are in a sandbox of the project. One that forbids tracing is not found.
std::vector<pid_t> project_processes(const std::string& project);

enum class Listener : std::uint8_t { none, own, foreign };
// Who would take a TCP connection to that address of this host. IS_OWN judges a socket by its inode.
Listener listener_at(const sys::IpEndpoint& destination,
                     const std::function<bool(const std::string&)>& is_own);
// The same, where the own ones are those of the project's sandboxes. It reads much of /proc.
Listener listener_for_project(const sys::IpEndpoint& destination, const std::string& project);

} // namespace host
