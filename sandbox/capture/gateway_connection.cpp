#include "sandbox/capture/gateway_connection.hpp"

#include "sys/file.hpp"
#include "sys/socket.hpp"
#include "sys/socket_table.hpp"

#include <thread>

#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>

namespace sandbox {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// ERESTARTSYS: after the signal's handler, the kernel repeats the call or fails it with EINTR.
constexpr int interrupted = 512;

int connect_to(const sys::Fd& socket, const sys::IpEndpoint& endpoint) {
    sys::SocketAddress address(endpoint, sys::option_of(socket.get(), SO_DOMAIN));
    return connect(socket.get(), address.get(), address.size) < 0 ? errno : 0;
}

int state_of(const sys::Fd& socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    sys::check(getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size), "it is no TCP socket");
    return info.tcpi_state;
}

// A signal for a whole process goes to its first thread, unless that blocks it.
bool has_signal(const seccomp::Notification& call) {
    std::map<std::string, std::string> status;
    for (const auto& line : sys::lines(sys::read_file(call.proc() + "/status")))
        status[sys::before(line, ':')] = sys::trim(sys::after(line, ':'));
    const auto set = [&](const char* name) { return std::stoull(status.at(name), nullptr, 16); };
    call.confirm();
    return ((set("SigPnd") | (status["Pid"] == status["Tgid"] ? set("ShdPnd") : 0)) & ~set("SigBlk")) != 0;
}

// Waits as a blocking connect does. Returns 0 once the EVENT has come, or else that call's errno.
int await(const seccomp::Notification& call, const sys::Fd& socket, pollfd event) {
    timeval limit{};
    socklen_t size = sizeof limit;
    getsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, &size);
    const std::chrono::duration<double> timeout(static_cast<double>(limit.tv_sec) +
                                                static_cast<double>(limit.tv_usec) / 1e6);
    for (const auto start = Clock::now(); poll(&event, 1, 50) <= 0;) {
        if (has_signal(call)) return interrupted;
        if (timeout > 0s && Clock::now() - start >= timeout) return EINPROGRESS;
    }
    return 0;
}

// A port on the loopback that answers no SYN, so that a socket which connects to it keeps waiting.
class WaitingPort {
public:
    explicit WaitingPort(bool is_v4)
        : listener_(sys::ip_listener({sys::ip(is_v4 ? "127.0.0.1" : "::1"), 0}, SOCK_STREAM)),
          endpoint_(sys::local_endpoint(listener_.get()).value_or(sys::IpEndpoint{})) {
        sys::set_option(listener_.get(), is_v4 ? SOL_IP : SOL_IPV6, is_v4 ? IP_MINTTL : IPV6_MINHOPCOUNT,
                        255);
    }

    // Returns the errno, which is EINPROGRESS if all is well.
    int park(const sys::Fd& socket) {
        const int flags = fcntl(socket.get(), F_GETFL);
        fcntl(socket.get(), F_SETFL, flags | O_NONBLOCK);
        const int error = connect_to(socket, endpoint_);
        fcntl(socket.get(), F_SETFL, flags);
        client_ = sys::local_endpoint(socket.get()).value_or(sys::IpEndpoint{});
        inode_ = std::to_string(sys::status_of(socket.get()).st_ino);
        return error;
    }

    // Connects back to that socket, which TCP calls a simultaneous open. Returns our end.
    sys::Fd connect_back() {
        sys::Fd ours = second_socket();
        connect_to(ours, client_);
        listener_.close();
        pollfd connected{ours.get(), POLLOUT, 0};
        poll(&connected, 1, 5000);
        // If the sandbox has closed its socket, another user may have the port by now.
        if (!has_client()) sys::fail("the sandbox has given up a connection");
        return ours;
    }

    // Has the socket's next SYN refused. Until then the port stays taken, or another user could listen there.
    void refuse() {
        const sys::Fd deaf = second_socket();
        listener_.close();
        while (has_client()) std::this_thread::sleep_for(250ms);
    }

    [[nodiscard]] bool has_client() const {
        const auto is_it = [&](const sys::TcpSocket& it) {
            return it.inode == inode_ && it.remote == endpoint_;
        };
        return sys::inode_at(client_, endpoint_) == inode_ ||
               std::ranges::any_of(sys::tcp_sockets(client_.port), is_it);
    }

private:
    sys::Fd second_socket() {
        sys::Fd second = sys::ip_socket(endpoint_.address.family(), SOCK_STREAM);
        for (const sys::Fd* socket : {&listener_, &second})
            sys::set_option(socket->get(), SOL_SOCKET, SO_REUSEPORT);
        sys::SocketAddress address(endpoint_);
        sys::check(bind(second.get(), address.get(), address.size), "cannot take over a port");
        return second;
    }

    sys::Fd listener_;
    sys::IpEndpoint endpoint_, client_;
    std::string inode_;
};

// A call for a socket that is connecting or connected already. The kernel would ignore its address.
int repeat_connect(const seccomp::Notification& call, const sys::Fd& socket, bool blocks) {
    if (state_of(socket) != TCP_SYN_SENT && state_of(socket) != TCP_SYN_RECV) {
        // The first such call after the connection is made succeeds. Nothing can listen on port 0.
        return connect_to(
            socket, {sys::ip(sys::option_of(socket.get(), SO_DOMAIN) == AF_INET ? "127.0.0.1" : "::1"), 0});
    }
    if (!blocks) return EALREADY;
    const int error = await(call, socket, {socket.get(), POLLOUT, 0});
    return error != 0 ? error : repeat_connect(call, socket, blocks);
}

} // namespace

long as_first_attempt(long result) {
    if (seccomp::waits_through_signals()) return result;
    if (result == -EALREADY) return -EINPROGRESS;
    return result == -EISCONN ? 0 : result;
}

void connect_through_gateway(const seccomp::Notification& call, sys::Fd socket,
                             const sys::IpEndpoint& destination, int gateway) {
    const bool blocks = (fcntl(socket.get(), F_GETFL) & O_NONBLOCK) == 0;
    pollfd failure{socket.get(), 0, 0};
    if (poll(&failure, 1, 0); state_of(socket) != TCP_CLOSE || (failure.revents & POLLERR) != 0) {
        call.answer(as_first_attempt(-repeat_connect(call, socket, blocks)));
        return;
    }
    auto [channel, theirs] = sys::socket_pair(SOCK_SEQPACKET);
    sys::send_packet(channel.get(), destination);
    sys::send_message(gateway, "", {theirs.get()});
    theirs.close();
    const auto next_result = [from = channel.get()] {
        int result = 0;
        return sys::receive_packet(from, result) ? result : ECONNREFUSED;
    };

    // The gateway soon says either how it went, or that it is still trying.
    int result = sys::wait_readable({channel.get()}, 30s) ? next_result() : ECONNREFUSED;
    int pending = EINPROGRESS;
    if (result == EINPROGRESS && blocks) {
        pending = await(call, socket, {channel.get(), POLLIN, 0});
        if (pending == 0) result = next_result();
    }
    if (result != 0 && result != EINPROGRESS) {
        call.answer(-result);
        return;
    }
    WaitingPort port(destination.address.is_v4());
    if (const int error = port.park(socket); error != EINPROGRESS) {
        call.answer(as_first_attempt(-(error == EALREADY ? repeat_connect(call, socket, blocks) : error)));
        return;
    }
    if (result == 0) {
        sys::send_message(channel.get(), "", {port.connect_back().get()});
        call.answer(blocks ? as_first_attempt(-repeat_connect(call, socket, true)) : -EINPROGRESS);
        return;
    }
    // While we have a copy, closing the socket would not take it out of the sandbox's epoll sets.
    socket.close();
    call.answer(-pending);
    while (!sys::wait_readable({channel.get()}, 1s))
        if (!port.has_client()) return;
    if (next_result() == 0)
        sys::send_message(channel.get(), "", {port.connect_back().get()});
    else
        port.refuse();
}

} // namespace sandbox
