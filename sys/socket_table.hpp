// Who owns a socket, as /proc tells it.
#pragma once

#include "sys/ip.hpp"

namespace sys {

struct TcpSocket {
    IpEndpoint local, remote;
    bool listening = false;
    unsigned long uid = 0;
    std::string inode;
};

// Those of our network namespace that have this local port.
std::vector<TcpSocket> tcp_sockets(std::uint16_t port);

// The inodes of the unix sockets with that abstract NAME, which starts with a NUL byte.
Strings abstract_sockets(std::string_view name);

// PROCESS is its directory in a procfs.
bool process_holds_socket(const std::string& process, const std::string& inode);
// Whether a process in the procfs at PROC has that socket open.
bool holds_socket(const std::string& proc, const std::string& inode);

} // namespace sys
