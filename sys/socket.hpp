// Unix sockets, and messages with descriptors attached.
#pragma once

#include "sys/fd.hpp"
#include "sys/record.hpp"

#include <sys/socket.h>
#include <unistd.h>

namespace sys {

inline constexpr size_t max_message_size = size_t{32} << 20;
inline constexpr size_t max_message_fds = 250; // Linux allows 253

Fd unix_socket(int type);
std::pair<Fd, Fd> socket_pair(int type = SOCK_STREAM);
// Binds, and listens if it is a stream socket.
void listen_at(int socket, const std::string& path);
Fd connect_to(const std::string& path, int type);
// Empty if there is no connection after all.
Fd accept_from(int listener);
// Shuts down the sending side, and waits up to TIMEOUT for the peer to close.
void shut_down_and_wait(int socket, std::chrono::milliseconds timeout);

struct Message {
    std::string bytes;
    std::vector<Fd> fds;
};

void send_message(int socket, std::string_view bytes, const std::vector<int>& fds = {});
// An empty message, to the datagram socket at PATH.
void send_descriptors(const std::string& path, const std::vector<int>& fds);
// None if the peer has closed. An oversized or cut message is an error.
std::optional<Message> receive_message(int socket);

template <class T>
void send(int socket, const T& value, const std::vector<int>& fds = {}) {
    send_message(socket, encode(value), fds);
}

// The same, but it does nothing if the peer has closed.
template <class T>
void send_if_open(int socket, const T& value, const std::vector<int>& fds = {}) try {
    send(socket, value, fds);
} catch (const Error& error) {
    if (error.code() != EPIPE && error.code() != ECONNRESET) throw;
}

// PEER names the other side, in case it has gone.
template <class T>
T receive(int socket, std::string_view peer, std::vector<Fd>* fds = nullptr) {
    auto message = receive_message(socket);
    if (!message) fail(peer, " ended unexpectedly");
    if (fds != nullptr) *fds = std::move(message->fds);
    return decode<T>(message->bytes);
}

// One packet of a fixed size, on a SOCK_SEQPACKET socket. Each returns whether it was sent or received whole.
bool send_packet(int socket, const auto& value) {
    return TEMP_FAILURE_RETRY(::send(socket, &value, sizeof value, MSG_NOSIGNAL)) == sizeof value;
}
bool receive_packet(int socket, auto& value) {
    return TEMP_FAILURE_RETRY(recv(socket, &value, sizeof value, 0)) == sizeof value;
}

} // namespace sys
