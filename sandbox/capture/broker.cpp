#include "sandbox/capture/broker.hpp"

#include "audit/log.hpp"
#include "host/project_servers.hpp"
#include "sandbox/capture/caller_files.hpp"
#include "sandbox/capture/foreign_namespaces.hpp"
#include "sandbox/capture/gateway_connection.hpp"
#include "sandbox/capture/ownership.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process_tree.hpp"
#include "sys/socket_table.hpp"

#include <thread>

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace sandbox {
namespace {

using seccomp::Notification;
constexpr unsigned max_threads = 4095 + 2; // one waits for tasks, and one for the calls of the first

long result_of(int result) { return result < 0 ? -errno : result; }

long deny(const std::string& what, int code) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    audit::log(audit::Event::network_denial, what,
               what + " is denied by the built-in rule for the host's sockets");
    return -code;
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
        const sys::Fd mute =
            sys::checked_fd(socket(family, type | flags | SOCK_CLOEXEC, 0), "cannot make a socket");
        shutdown(mute.get(), SHUT_WR); // takes effect although it reports ENOTCONN
        call.answer(call.add_to_caller(mute, (flags & SOCK_CLOEXEC) != 0));
    } else {
        call.answer(deny(sys::cat("socket(", family, ", ", type, ", ", protocol, ")"),
                         is_ip ? EPROTONOSUPPORT : EAFNOSUPPORT));
    }
}

} // namespace

Broker::Broker(const policy::Session& session, const policy::Plan& plan, std::shared_ptr<JobNodes> nodes)
    : rules_(std::make_shared<policy::NetworkRules>(session.policy)), nodes_(std::move(nodes)),
      network_(plan.network), closed_(network_, sys::own_addresses()), project_(session.project),
      sockets_(plan.sockets), brokers_ids_(plan.brokers_ids) {
    audit::open_log_when_needed(session, "gateway");
    if (policy::relocates(plan.backend)) guard_.emplace(plan);
    if (plan.network.capture == policy::Network::Capture::notification)
        std::tie(gateway_socket, to_gateway_) = sys::socket_pair(SOCK_SEQPACKET);
}

void Broker::set_rules(const policy::Policy& policy) {
    const std::scoped_lock lock(mutex_);
    rules_ = std::make_shared<policy::NetworkRules>(policy);
}

std::shared_ptr<const policy::NetworkRules> Broker::rules() const {
    const std::scoped_lock lock(mutex_);
    return rules_;
}

// The agent can send anything there. Even closing that can block, if it is in a FUSE file system of the
// agent's.
void Broker::serve_tasks(sys::Fd socket) {
    const auto adopt = [this](int from) {
        auto message = sys::receive_message(from);
        if (!message || message->fds.empty() ||
            sys::read_link(sys::fd_path(message->fds[0].get())) != "anon_inode:seccomp notify")
            return;
        // Once the listener is closed, the calls fail.
        in_background(
            [this, listener = std::make_shared<sys::Fd>(std::move(message->fds[0]))] { serve(listener); });
    };
    in_background([adopt, shared = std::make_shared<sys::Fd>(std::move(socket))] {
        while (sys::wait_readable({shared->get()})) sys::error_of([&] { adopt(shared->get()); });
    });
}

bool Broker::in_background(std::function<void()> work) {
    if (threads_ >= max_threads) return false;
    ++threads_;
    try {
        std::thread([self = shared_from_this(), work = std::move(work)] {
            sys::guarded(work);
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
        // Connecting, and changing a file on a server, may take long.
        const bool has_ids = brokers_ids_ && may_name_ids(*call);
        if (has_ids && (!names_ids(*call) || has_other_ids(*call)))
            call->let_through();
        else if (call->number != SYS_connect && !has_ids)
            handle(*call);
        else if (!in_background([this, listener, copy = *call] { handle(copy); }))
            call->answer(-EAGAIN);
    }
}

void Broker::handle(const Notification& call) const noexcept try {
    switch (call.number) {
    case SYS_socket: make_socket(call); break;
    case SYS_connect: make_connection(call); break;
    case SYS_mount:
    case SYS_umount2: answer_mount(call); break;
    case SYS_listen: call.answer(make_listener(call)); break;
    default:
        if (brokers_ids_ && may_name_ids(call))
            answer_with_ids(call);
        else if (!guard_ || !guard_->handle(call))
            call.answer(deny("a call of a 32-bit program", EACCES));
    }
} catch (const sys::Error& error) {
    call.answer(error.code() == 0 ? -EACCES : -error.code());
} catch (const std::exception&) {
    call.answer(-EACCES);
}

// Whether a process in the caller's sandbox has that socket open. Its /proc lists only those processes. Under
// firejail we have only the caller's word for where that is. It cannot mount, but can choose its root, so
// this checks that /proc is the top of a real procfs.
bool Broker::belongs_to_sandbox(const Notification& call, const std::string& inode) const {
    if (guard_ && guard_->sees_processes())
        return sys::holder_of(inode, sys::descendants_of(guard_->keeper)).has_value();
    if (proc_) return sys::holds_socket(sys::fd_path(proc_.get()), inode);
    const sys::Fd proc = find_inside(call, "/proc");
    struct statfs filesystem{};
    return fstatfs(proc.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC &&
           sys::status_of(proc.get()).st_ino == 1 && sys::holds_socket(sys::fd_path(proc.get()), inode);
}

std::vector<pid_t> Broker::own_processes() const {
    std::vector<pid_t> processes = host::project_processes(project_);
    if (guard_) sys::append(processes, sys::descendants_of(guard_->keeper));
    return processes;
}

// A copy of the sandbox's socket with that abstract name; empty if it has none. /proc/net/unix can be out of
// date, so the copy is checked. While we hold it, no other socket of its type can take the name.
sys::Fd Broker::own_abstract_socket(const std::string& name, int type) const {
    for (const auto& inode : sys::abstract_sockets(name)) {
        const auto holder = sys::holder_of(inode, own_processes());
        if (!holder) continue;
        sys::Fd socket = seccomp::copy_descriptor_of(holder->process, holder->descriptor);
        sockaddr_un bound{};
        socklen_t size = sizeof bound;
        // A connection that was accepted has its listener's name too, but does not keep that taken.
        if (std::to_string(sys::status_of(socket.get()).st_ino) == inode &&
            getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) == 0 &&
            bound.sun_family == AF_UNIX &&
            name == std::string_view(bound.sun_path, size - offsetof(sockaddr_un, sun_path)) &&
            sys::option_of(socket.get(), SO_TYPE) == type &&
            (type == SOCK_DGRAM || sys::option_of(socket.get(), SO_ACCEPTCONN) != 0))
            return socket;
    }
    return {};
}

// A socket in a read-only grant is denied. That is told by the mount's flag, not by the path, since the
// sandbox can rename the directories above it, and a container can mount it anywhere.
bool Broker::may_connect(const sys::Fd& found) const {
    const struct stat status = sys::status_of(found.get());
    const std::string path = sys::read_link(sys::fd_path(found.get())).value_or("");
    struct stat named{};
    const bool is_named = sys::within_any(path, sockets_) && lstat(path.c_str(), &named) == 0 &&
                          named.st_dev == status.st_dev && named.st_ino == status.st_ino;
    if (!S_ISSOCK(status.st_mode) || is_named) return true;
    if (guard_) return guard_->may_connect(found);
    struct statvfs mount{};
    return (fstatvfs(found.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) == 0) ||
           sys::contains(own_sockets_, sys::identity_of(found.get()));
}

// A path is looked up in the caller's root. On the host's network, an abstract name must be the sandbox's
// own.
long Broker::connect_unix(const Notification& call, const sys::Fd& socket, const std::string& bytes) const {
    std::string name = bytes.substr(offsetof(sockaddr_un, sun_path));
    sys::Fd found;
    if (!name.starts_with('\0')) {
        name.resize(std::min(name.find('\0'), name.size()));
        found = find_inside(call, sys::under(sys::read_link(call.proc() + "/cwd").value_or("/"), name));
        if (!may_connect(found)) return deny("the socket " + name, EACCES);
        name = sys::fd_path(found.get());
    } else if (network_.capture != policy::Network::Capture::own_namespace) {
        found = own_abstract_socket(name, sys::option_of(socket.get(), SO_TYPE));
        if (!found)
            return sys::abstract_sockets(name).empty()
                       ? -ECONNREFUSED
                       : deny("the host's abstract socket " + name.substr(1), ECONNREFUSED);
    }
    sockaddr_un address{AF_UNIX, {}};
    const size_t size =
        offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof address.sun_path);
    return result_of(
        connect(socket.get(), reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(size)));
}

void Broker::make_connection(const Notification& call) const {
    sys::SocketAddress address;
    address.size = static_cast<socklen_t>(call.arguments[2]);
    if (address.size < sizeof(sa_family_t) || address.size > sizeof address.storage)
        throw sys::Error("the address has a wrong size", EINVAL);
    sys::Fd socket = call.descriptor(0);
    const std::string bytes = call.memory(1, address.size);
    bytes.copy(reinterpret_cast<char*>(&address.storage), bytes.size());

    const int family = sys::option_of(socket.get(), SO_DOMAIN);
    const auto destination = address.endpoint();
    const bool is_tcp =
        destination && family != AF_UNIX && sys::option_of(socket.get(), SO_TYPE) == SOCK_STREAM;
    const Way way = is_tcp ? way_to(call, *destination) : Way::direct;
    if (way == Way::loopback) sys::keep_on_loopback(socket.get()); // as make_listener has kept the server
    if (is_tcp && way == Way::gateway)
        connect_through_gateway(call, std::move(socket), *destination, to_gateway_.get());
    else if (way == Way::refused)
        call.answer(-ECONNREFUSED);
    else if (family == AF_UNIX && address.storage.ss_family == AF_UNIX)
        call.answer(as_first_attempt(connect_unix(call, socket, bytes)));
    else
        call.answer(as_first_attempt(result_of(connect(socket.get(), address.get(), address.size))));
}

Broker::Way Broker::way_to(const Notification& call, const sys::IpEndpoint& destination) const {
    if (!to_gateway_) return Way::direct;
    const auto& [address, port] = destination;
    if (port == policy::dns_port || (address.is_loopback() && port == policy::proxy_port))
        return Way::gateway;
    if (nodes_ && rules()->port_blocker({"", address, port}) != nullptr) return Way::gateway;
    // MPI needs the job's other nodes, and PMIx needs slurmstepd.
    if (!closed_.is_this_host(address))
        return nodes_ && nodes_->addresses().contains(address) ? Way::direct : Way::gateway;
    if (address.is_loopback() && sys::contains(network_.slurm_ports, port)) return Way::direct;

    const host::Listener listener = host::listener_at(destination, [&](const std::string& inode) {
        return belongs_to_sandbox(call, inode) || (nodes_ && sys::holder_of(inode, own_processes()));
    });
    if (listener == host::Listener::own)
        return nodes_ || address.is_loopback() || sys::contains(network_.published, port) ? Way::direct
                                                                                          : Way::loopback;
    // With no listener the connection is refused, or a program that waits for its own server would find the
    // gateway answering.
    return listener == host::Listener::foreign || rules()->names_server({"", address, port}) ? Way::gateway
                                                                                             : Way::refused;
}

// Outside a job, no other host can reach a server unless its port was published.
long Broker::make_listener(const Notification& call) const {
    const sys::Fd socket = call.descriptor(0);
    const auto local = sys::local_endpoint(socket.get());
    if (!nodes_ && local && !sys::contains(network_.published, local->port) &&
        !sys::keep_on_loopback(socket.get()) && sys::option_of(socket.get(), SO_ACCEPTCONN) == 0)
        return deny("listening on " + local->text(), EACCES);
    return result_of(listen(socket.get(), call.argument(1)));
}

} // namespace sandbox
