#include "sandbox/broker.hpp"

#include "policy/briefing.hpp"
#include "policy/log.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/socket_table.hpp"

#include <thread>

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace sandbox {
namespace {

using seccomp::Notification;
constexpr unsigned max_threads = 4096;
constexpr int patience_ms = 30'000;

long result_of(int result) { return result < 0 ? -errno : result; }

long deny(const std::string& what, int code) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    policy::log(policy::Event::network_denial, what,
                what + " is denied by the built-in rule for a sandbox on the host's network");
    return -code;
}

// As the caller would find it. Neither a link nor ".." leads out of its root.
sys::Fd find_inside(const Notification& call, const std::string& path) {
    const sys::Fd root = sys::open_file(call.proc() + "/root", O_PATH);
    call.confirm();
    open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return sys::Fd(
        static_cast<int>(sys::check(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how), path)));
}

// Programs make UDP sockets to ask about interfaces and routes. They get one that can never send.
void make_socket(const Notification& call) {
    const int family = call.argument(0);
    const int flags = call.argument(1) & (SOCK_NONBLOCK | SOCK_CLOEXEC);
    const int type = call.argument(1) & ~flags;
    const int protocol = call.argument(2);
    const bool is_ip = family == AF_INET || family == AF_INET6;
    if (family == AF_NETLINK ||
        (is_ip && type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP))) {
        call.let_through();
    } else if (is_ip && type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP)) {
        const sys::Fd mute(
            sys::check(socket(family, type | flags | SOCK_CLOEXEC, 0), "cannot make a socket"));
        shutdown(mute.get(), SHUT_WR); // takes effect although it reports ENOTCONN
        call.answer(call.lend(mute, (flags & SOCK_CLOEXEC) != 0));
    } else {
        call.answer(deny(sys::cat("socket(", family, ", ", type, ", ", protocol, ")"),
                         is_ip ? EPROTONOSUPPORT : EAFNOSUPPORT));
    }
}

} // namespace

Broker::Broker(const policy::Session& session, const policy::Plan& plan, std::shared_ptr<JobNodes> nodes,
               std::set<std::uint16_t> published)
    : rules_(session.policy), nodes_(std::move(nodes)), published_(std::move(published)) {
    policy::open_log_when_needed(session, "gateway");
    if (policy::relocates(plan.backend)) guard.emplace(plan);
    if (plan.network.capture != policy::Network::Capture::notification) return;
    gateway_listeners.push_back(sys::ip_listener({sys::ip("127.0.0.1"), 0}, SOCK_STREAM));
    try {
        gateway_listeners.push_back(sys::ip_listener({sys::ip("::1"), 0}, SOCK_STREAM));
    } catch (const sys::Error&) {
        return; // this host has no IPv6
    }
}

void Broker::adopt(sys::Fd listener) {
    if (sys::read_link(sys::fd_path(listener.get())) != "anon_inode:seccomp notify") return;
    // Once the listener is closed, the calls fail.
    in_background([this, shared = std::make_shared<sys::Fd>(std::move(listener))] { serve(shared); });
}

bool Broker::in_background(std::function<void()> work) {
    if (threads_ >= max_threads) return false;
    ++threads_;
    try {
        std::thread([self = shared_from_this(), work = std::move(work)] {
            sys::guarded([&] {
                work();
                return 0;
            });
            --self->threads_;
        }).detach();
        return true;
    } catch (const std::system_error&) {
        --threads_;
        return false;
    }
}

void Broker::serve(const std::shared_ptr<sys::Fd>& listener) {
    for (pollfd watched{listener->get(), POLLIN, 0};
         TEMP_FAILURE_RETRY(poll(&watched, 1, -1)) > 0 && (watched.revents & POLLIN) != 0;) {
        const auto call = Notification::receive(listener->get());
        if (!call) continue;
        if (call->number != SYS_connect)
            handle(*call);
        else if (!in_background([this, listener, copy = *call] { handle(copy); }))
            call->answer(-EAGAIN);
    }
}

void Broker::handle(const Notification& call) const noexcept {
    try {
        switch (call.number) {
        case SYS_socket: make_socket(call); break;
        case SYS_connect: call.answer(make_connection(call)); break;
        case SYS_listen: call.answer(make_listener(call)); break;
        default:
            if (!guard || !guard->handle(call)) call.answer(deny("a call of a 32-bit program", EACCES));
        }
    } catch (const sys::Error& error) {
        call.answer(error.code() == 0 ? -EACCES : -error.code());
    } catch (const std::exception&) {
        call.answer(-EACCES);
    }
}

// Any procfs inside lists only the sandbox's processes. But the caller can choose its root, and put a fake
// there.
bool Broker::is_sandboxes(const Notification& call, const std::string& inode) const {
    if (guard && guard->sees_processes()) return guard->holds_socket(inode);
    const sys::Fd proc = find_inside(call, "/proc");
    struct statfs filesystem{};
    return fstatfs(proc.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC &&
           sys::status_of(proc.get()).st_ino == 1 && sys::holds_socket(sys::fd_path(proc.get()), inode);
}

// A path is looked up in the caller's root, and an abstract name must be the sandbox's own.
long Broker::connect_unix(const Notification& call, const sys::Fd& socket, const std::string& bytes) const {
    std::string name = bytes.substr(offsetof(sockaddr_un, sun_path));
    sys::Fd found;
    if (name.starts_with('\0')) {
        const sys::Strings owners = sys::abstract_sockets(name);
        if (owners.empty()) return -ECONNREFUSED;
        if (!std::ranges::all_of(owners, [&](const auto& inode) { return is_sandboxes(call, inode); }))
            return deny("the host's abstract socket " + name.substr(1), ECONNREFUSED);
    } else {
        found = find_inside(call, sys::under(sys::read_link(call.proc() + "/cwd").value_or("/"),
                                             name.substr(0, name.find('\0'))));
        if (guard && !guard->may_connect(found))
            return deny("the socket " + name.substr(0, name.find('\0')), EACCES);
        name = sys::fd_path(found.get());
    }
    sockaddr_un address{AF_UNIX, {}};
    const size_t size =
        offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof address.sun_path);
    return result_of(
        connect(socket.get(), reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(size)));
}

long Broker::make_connection(const Notification& call) const {
    sys::SocketAddress address;
    address.size = static_cast<socklen_t>(call.arguments[2]);
    if (address.size < sizeof(sa_family_t) || address.size > sizeof address.storage) return -EINVAL;
    const sys::Fd socket = call.descriptor(0);
    const std::string bytes = call.memory(1, address.size);
    bytes.copy(reinterpret_cast<char*>(&address.storage), bytes.size());

    const int family = sys::option_of(socket.get(), SO_DOMAIN);
    const auto destination = address.endpoint();
    if (family == AF_UNIX && address.storage.ss_family == AF_UNIX) return connect_unix(call, socket, bytes);
    if (destination && family != AF_UNIX && sys::option_of(socket.get(), SO_TYPE) == SOCK_STREAM)
        if (const Way way = way_to(call, *destination); way != Way::direct)
            return way == Way::refused ? -ECONNREFUSED : turn_to_gateway(socket, *destination);
    return result_of(connect(socket.get(), address.get(), address.size));
}

Broker::Way Broker::way_to(const Notification& call, const sys::IpEndpoint& destination) const {
    if (gateway_listeners.empty()) return Way::direct;
    const auto& [address, port] = destination;
    if (port == policy::dns_port || (address.is_loopback() && port == policy::proxy_port))
        return Way::gateway;
    // MPI needs the job's nodes, and PMIx needs slurmstepd on the loopback.
    if (nodes_ && (address.is_loopback() || nodes_->addresses().contains(address)))
        return rules_.port_blocker({"", address, port}) == nullptr ? Way::direct : Way::gateway;
    if (!address.is_loopback()) return Way::gateway;

    // The table can miss a row, and has none for a port that the kernel forwards. So only our own server
    // counts.
    bool is_ours = false;
    for (const auto& socket : sys::tcp_sockets(port)) {
        if (!socket.listening) continue;
        if (!is_sandboxes(call, socket.inode)) return Way::gateway;
        is_ours = is_ours || socket.local.address == address || socket.local.address.is_unspecified() ||
                  address.is_unspecified();
    }
    if (is_ours) return Way::direct;
    return rules_.blocker({"", address, port}) == nullptr ? Way::gateway : Way::refused;
}

long Broker::turn_to_gateway(const sys::Fd& socket, const sys::IpEndpoint& destination) const {
    const auto gateway = sys::local_endpoint(
        (destination.address.is_v4() ? gateway_listeners.front() : gateway_listeners.back()).get());
    if (!gateway) return -ENETUNREACH;
    sys::SocketAddress address(*gateway, sys::option_of(socket.get(), SO_DOMAIN));
    if (connect(socket.get(), address.get(), address.size) < 0 && errno != EINPROGRESS) return -errno;
    policy::Preamble preamble{{}, destination};
    token.copy(preamble.token.data(), preamble.token.size());
    pollfd writable{socket.get(), POLLOUT, 0};
    poll(&writable, 1, patience_ms);

    return send(socket.get(), &preamble, sizeof preamble, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof preamble
               ? 0
               : -ECONNREFUSED;
}

// Outside a job, no other host can reach a server unless its port was published.
long Broker::make_listener(const Notification& call) const {
    const sys::Fd socket = call.descriptor(0);
    constexpr std::string_view device = "lo";
    const auto local = sys::local_endpoint(socket.get());
    if (!nodes_ && local && !published_.contains(local->port) &&
        setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, device.data(), device.size()) < 0 &&
        sys::option_of(socket.get(), SO_ACCEPTCONN) == 0)
        return deny("listening on " + local->text(), EACCES);
    return result_of(listen(socket.get(), call.argument(1)));
}

} // namespace sandbox
