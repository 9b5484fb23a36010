#include "sys/socket_table.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

namespace sys {
namespace {

Strings table(const char* name) {
    Strings rows = lines(read_if_able(cat("/proc/self/net/", name)));
    if (!rows.empty()) rows.erase(rows.begin());
    return rows;
}

// The kernel prints each 32 bits of the address as a number.
IpEndpoint endpoint_in(const std::string& cell) {
    constexpr size_t digits = 8;
    const size_t colon = cell.find(':');
    std::string raw;
    for (size_t start = 0; start < colon; start += digits) {
        const auto word = static_cast<std::uint32_t>(std::stoul(cell.substr(start, digits), nullptr, 16));
        raw.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    return {IpAddress::from_bytes(raw),
            static_cast<std::uint16_t>(std::stoul(cell.substr(colon + 1), nullptr, 16))};
}

// PROCESS is its directory in a procfs.
std::optional<int> descriptor_of(const std::string& process, const std::string& inode) try {
    const std::string wanted = cat("socket:[", inode, "]");
    for (const auto& fd : list_directory(process + "/fd"))
        if (read_link(cat(process, "/fd/", fd)) == wanted) return std::stoi(fd);
    return std::nullopt;
} catch (const Error&) {
    return std::nullopt; // it has gone, or cannot be traced
}

} // namespace

std::vector<TcpSocket> tcp_sockets(std::uint16_t port) {
    std::vector<TcpSocket> sockets;
    for (const char* name : {"tcp", "tcp6"})
        for (const auto& row : table(name))
            if (const Strings cells = words(row); endpoint_in(cells.at(1)).port == port)
                sockets.push_back({endpoint_in(cells[1]), endpoint_in(cells.at(2)), cells.at(3) == "0A",
                                   std::stoul(cells.at(7)), cells.at(9)});
    return sockets;
}

Fd socket_finder() {
    return checked_fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG),
                      "cannot look for sockets");
}

std::optional<std::string> inode_at(const IpEndpoint& destination, const std::optional<IpEndpoint>& peer,
                                    const Fd& finder) {
    IpAddress address = destination.address;
    if (address.is_unspecified()) address = ip(address.is_v4() ? "127.0.0.1" : "::1");
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, {}};
    request.body.sdiag_family = static_cast<__u8>(address.family());
    request.body.sdiag_protocol = IPPROTO_TCP;
    request.body.id.idiag_sport = htons(destination.port);
    address.raw().copy(reinterpret_cast<char*>(request.body.id.idiag_src), sizeof request.body.id.idiag_src);
    if (peer) {
        request.body.id.idiag_dport = htons(peer->port);
        peer->address.raw().copy(reinterpret_cast<char*>(request.body.id.idiag_dst),
                                 sizeof request.body.id.idiag_dst);
    }
    std::ranges::fill(request.body.id.idiag_cookie, INET_DIAG_NOCOOKIE);
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    if (send(finder.get(), &request, sizeof request, 0) < 0 ||
        recv(finder.get(), &answer, sizeof answer, 0) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return std::nullopt;
    return std::to_string(answer.body.idiag_inode);
}

Strings abstract_sockets(std::string_view name) {
    const std::string shown = " " + replace_all(name, {"\0", 1}, "@");
    Strings inodes;
    for (const auto& row : table("unix"))
        if (row.ends_with(shown))
            if (const Strings cells = words(row.substr(0, row.size() - shown.size()));
                cells.size() == 7 &&
                (cells[3] != "00000000" || cells[4] == "0002")) // it listens, or takes datagrams
                inodes.push_back(cells[6]);
    return inodes;
}

std::optional<Holder> holder_of(const std::string& inode, const std::vector<pid_t>& processes) {
    for (const pid_t process : processes)
        if (const auto descriptor = descriptor_of(cat("/proc/", process), inode))
            return Holder{process, *descriptor};
    return std::nullopt;
}

bool holds_socket(const std::string& proc, const std::string& inode) {
    return std::ranges::any_of(list_directory(proc), [&](const std::string& process) {
        return to_number(process) && descriptor_of(cat(proc, "/", process), inode);
    });
}

} // namespace sys
