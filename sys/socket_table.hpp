// The kernel's tables of sockets, and the processes that have those open.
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

// What inode_at asks. It answers for the network namespace in which it was made.
Fd socket_finder();
// The inode of the TCP socket that a packet to that address of this host would reach now: the listener,
// unless there is a connection with that PEER. None if there is none, or the kernel lacks tcp_diag.
std::optional<std::string> inode_at(const IpEndpoint& destination, const std::optional<IpEndpoint>& peer = {},
                                    const Fd& finder = socket_finder());

// The inodes of the unix sockets with that abstract NAME, which starts with a NUL byte.
Strings abstract_sockets(std::string_view name);

struct Holder {
    pid_t process = 0;
    int descriptor = -1;
};
// One of the PROCESSES that has that socket open.
std::optional<Holder> holder_of(const std::string& inode, const std::vector<pid_t>& processes);
// Whether any process in the procfs at PROC has that socket open.
bool holds_socket(const std::string& proc, const std::string& inode);

} // namespace sys
