#include "sys/socket.hpp"

#include <array>
#include <cstdint>
#include <cstring>

#include <sys/un.h>

namespace sys {
namespace {

sockaddr_un address_of(const std::string& path) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    if (path.size() >= sizeof address.sun_path) fail("the socket path ", path, " is too long");
    path.copy(address.sun_path, path.size());
    return address;
}

int call_with_address(int (*call)(int, const sockaddr*, socklen_t), int socket, const std::string& path) {
    const sockaddr_un address = address_of(path);
    return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

// What precedes a message's bytes: its size, and the attached descriptors.
class Header {
public:
    Header() {
        message.msg_iov = &vector_;
        message.msg_iovlen = 1;
        message.msg_control = control_.data();
        message.msg_controllen = control_.size();
    }
    void send(int socket, const std::vector<int>& fds) {
        const size_t fd_bytes = fds.size() * sizeof(int);
        message.msg_controllen = fds.empty() ? 0 : CMSG_SPACE(fd_bytes);
        if (cmsghdr* control = CMSG_FIRSTHDR(&message)) {
            control->cmsg_level = SOL_SOCKET;
            control->cmsg_type = SCM_RIGHTS;
            control->cmsg_len = CMSG_LEN(fd_bytes);
            std::memcpy(CMSG_DATA(control), fds.data(), fd_bytes);
        }
        check(TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)), "cannot send a message");
    }

    std::uint32_t size = 0;
    msghdr message{};

private:
    iovec vector_{&size, sizeof size};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(max_message_fds * sizeof(int))> control_{};
};

} // namespace

Fd unix_socket(int type) {
    return checked_fd(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "cannot make a socket");
}

std::pair<Fd, Fd> socket_pair(int type) {
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair");
    return {Fd(ends[0]), Fd(ends[1])};
}

void listen_at(int socket, const std::string& path) {
    check(call_with_address(bind, socket, path), "cannot bind ", path);
    if (listen(socket, SOMAXCONN) < 0 && errno != EOPNOTSUPP) fail_errno("cannot listen at ", path);
}

Fd connect_to(const std::string& path, int type) {
    Fd socket = unix_socket(type);
    check(call_with_address(connect, socket.get(), path), "cannot connect to ", path);
    return socket;
}

Fd accept_from(int listener) { return Fd(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)); }

void shut_down_and_wait(int socket, std::chrono::milliseconds timeout) {
    shutdown(socket, SHUT_WR);
    wait_readable({socket}, timeout);
}

void send_message(int socket, std::string_view bytes, const std::vector<int>& fds) {
    if (bytes.size() > max_message_size || fds.size() > max_message_fds)
        fail("a message is larger than the limit of ", max_message_size, " bytes");
    Header header;
    header.size = static_cast<std::uint32_t>(bytes.size());
    header.send(socket, fds);
    while (!bytes.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
        bytes.remove_prefix(static_cast<size_t>(check(count, "cannot send a message")));
    }
}

// This avoids connect, which the filter may stop for a broker that cannot serve the caller yet.
void send_descriptors(const std::string& path, const std::vector<int>& fds) {
    sockaddr_un address = address_of(path);
    Header header;
    header.message.msg_name = &address;
    header.message.msg_namelen = sizeof address;
    header.send(unix_socket(SOCK_DGRAM).get(), fds);
}

std::optional<Message> receive_message(int socket) {
    Header header;
    const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &header.message, MSG_CMSG_CLOEXEC));
    if (received < 0 && errno == ECONNRESET) return std::nullopt;
    check(received, "cannot receive a message");
    Message message;
    if (cmsghdr* control = CMSG_FIRSTHDR(&header.message); control && control->cmsg_type == SCM_RIGHTS) {
        std::vector<int> fds((control->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        std::memcpy(fds.data(), CMSG_DATA(control), fds.size() * sizeof(int));
        for (const int fd : fds) message.fds.emplace_back(fd);
    }
    if (received == 0) return std::nullopt;
    if (received != sizeof header.size || (header.message.msg_flags & MSG_CTRUNC) != 0)
        fail("a message was cut short");
    if (header.size > max_message_size)
        fail("a message is larger than the limit of ", max_message_size, " bytes");
    // The buffer grows with what arrives, so a peer cannot claim memory with a header alone.
    for (size_t done = 0; done < header.size;) {
        message.bytes.resize(std::min<size_t>(header.size, done + (size_t{1} << 18)));
        const ssize_t count =
            TEMP_FAILURE_RETRY(read(socket, &message.bytes[done], message.bytes.size() - done));
        if (check(count, "cannot receive a message") == 0) fail("a message was cut short");
        done += static_cast<size_t>(count);
    }
    return message;
}

} // namespace sys
