#include "sandbox/backends/native/native_backend.hpp"

#include "sandbox/backends/exhaustion.hpp"
#include "sandbox/backends/native/root.hpp"
#include "sandbox/capture/foreign_namespaces.hpp"
#include "sandbox/capture/network_namespace.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

struct BuildRequest {
    policy::Layout layout;
    bool private_ipc = true;
    sys::Strings endpoints; // their sockets are attached to the message
};

// The keeper's reply to each request. Without an error, the network's sockets or the sandbox's namespaces are
// attached.
struct KeeperReply {
    std::string error;
    int code = 0; // its errno
    bool has_namespace = false, has_tproxy = false;
};

KeeperReply await_reply(const sys::Fd& socket, std::vector<sys::Fd>& fds) {
    auto message = await_keeper(socket.get());
    if (!message) return {"the sandbox's first process ended unexpectedly"};
    fds = std::move(message->fds);
    return sys::decode<KeeperReply>(message->bytes);
}

// Under AppArmor, a user namespace can be made and yet give no capability.
void map_own_ids(uid_t uid, gid_t gid, bool is_marked) {
    const auto put = [](const char* name, const std::string& text) {
        sys::write_all(sys::open_file(sys::cat("/proc/self/", name), O_WRONLY).get(), text);
    };
    try {
        put("setgroups", "deny");
        put("uid_map", sys::cat(uid, " ", uid, " 1"));
        put("gid_map", sys::cat(gid, " ", gid, " 1"));
        if (is_marked) mark_own_user_namespace();
        sys::check(prctl(PR_CAPBSET_DROP, CAP_SYS_BOOT), "it gives no capability");
    } catch (const sys::Error& error) {
        throw sys::Error(sys::cat("cannot set up a user namespace: ", error.what()), error.code());
    }
}

std::vector<sys::Fd> make_sandbox(const sys::Message& message, bool as_nobody) {
    const auto request = sys::decode<BuildRequest>(message.bytes);
    // Only now, so that the copy holds the automounts that planning has triggered.
    sys::check(unshare(CLONE_NEWNS | (request.private_ipc ? CLONE_NEWIPC : 0)), "cannot create namespaces");
    std::vector<Endpoint> endpoints;
    for (const auto& path : request.endpoints)
        endpoints.push_back({path, message.fds.at(endpoints.size()).get()});
    enter_root(request.layout, endpoints);

    std::vector<sys::Fd> namespaces;
    for (const char* name : {"user", "mnt", "ipc", "pid", "net"})
        namespaces.push_back(sys::open_file(sys::cat("/proc/self/ns/", name), O_RDONLY));
    namespaces.push_back(sys::open_file("/", O_PATH));
    if (as_nobody) sys::become_nobody();
    // Our memory holds the unfiltered environment, and we run under no system call filter.
    sys::forbid_tracing();
    sys::drop_capabilities();
    sys::forbid_new_privileges();
    return namespaces;
}

void make_network(int socket, const policy::Network& network) {
    KeeperReply reply;
    std::vector<sys::Fd> sockets;
    try {
        enter_network_namespace(network.node_addresses);
        reply.has_namespace = true;
        if (network.mode == policy::Network::Mode::filtered)
            sockets = capture_traffic(network.node_addresses);
        reply.has_tproxy = true;
        std::ranges::move(listen_inside(network), std::back_inserter(sockets));
    } catch (const sys::Error& error) {
        reply.error = error.what();
        reply.code = error.code();
    }
    sys::send(socket, reply, sys::numbers_of(sockets));
}

// The keeper's body. A message without descriptors is a Network, and one with descriptors is the
// BuildRequest.
int keep(int socket, int tasks_forked, const std::function<void(int)>& prepare) {
    sys::detach({socket, tasks_forked});
    sys::reset_signals(); // as PID 1, we then get none from inside
    (void)std::signal(SIGCHLD, SIG_IGN);
    try {
        prepare(socket);
        auto message = sys::receive_message(socket);
        if (message && message->fds.empty()) {
            make_network(socket, sys::decode<policy::Network>(message->bytes));
            message = sys::receive_message(socket);
        }
        if (!message) return 0;

        const std::vector<sys::Fd> namespaces = make_sandbox(*message, tasks_forked >= 0);
        // A killed owner keeps its socket open while one of its threads waits for a FUSE file system of the
        // agent's.
        if (tasks_forked < 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
        sys::send(socket, KeeperReply{}, sys::numbers_of(namespaces));
    } catch (const std::exception& error) {
        const auto* ours = dynamic_cast<const sys::Error*>(&error);
        sys::send(socket, KeeperReply{error.what(), ours == nullptr ? 0 : ours->code()});
    }
    // An owner that cannot kill us sends a byte instead. If it has died, slurmstepd may still be forking
    // tasks.
    if (char byte = 0; TEMP_FAILURE_RETRY(read(socket, &byte, 1)) != 1 && tasks_forked >= 0)
        sys::wait_readable({tasks_forked});
    return 0;
}

} // namespace

NativeBackend::NativeBackend(Privilege privilege, int tasks_forked) {
    const bool own_user = privilege == Privilege::user_namespace;
    const bool can_mark = own_user && can_mark_user_namespaces();
    const auto prepare = [own_user, can_mark, uid = getuid(), gid = getgid()](int socket) {
        if (!own_user) return;
        map_own_ids(uid, gid, can_mark);
        sys::send(socket, KeeperReply{});
    };
    sys::Child keeper = sys::fork_connected([&](int socket) { return keep(socket, tasks_forked, prepare); },
                                            SOCK_STREAM, CLONE_NEWPID | (own_user ? CLONE_NEWUSER : 0));
    process = keeper.process;
    socket_ = std::move(keeper.socket);
    if (!own_user) return;
    if (const KeeperReply reply = await_reply(socket_, network_sockets); !reply.error.empty()) {
        end();
        throw sys::Error(reply.error, reply.code);
    }
}

void NativeBackend::end() noexcept {
    if (process == 0) return;
    if (kill(process, SIGKILL) < 0) send(socket_.get(), "", 1, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(waitpid(process, nullptr, 0));
    process = 0;
}

// The keeper sends nothing after it has built the sandbox.
bool NativeBackend::was_killed() const {
    return process != 0 && sys::wait_readable({socket_.get()}, std::chrono::seconds(0)).has_value();
}

void NativeBackend::begin_network(const policy::Network& network) {
    if (network.capture != policy::Network::Capture::own_namespace) return;
    sys::send(socket_.get(), network);
    begun_ = network;
}

bool NativeBackend::open_network(const policy::Network& network, policy::Captures& captures) {
    if (!begun_) begin_network(network);
    if (!begun_) return true;
    const auto parts_of = [](const policy::Network& it) {
        return std::tie(it.mode, it.capture, it.loopback, it.slurm_ports, it.node_addresses);
    };
    if (parts_of(*begun_) != parts_of(network)) sys::fail("the sandbox's network is not the one in its plan");
    const auto reply =
        sys::receive<KeeperReply>(socket_.get(), "the sandbox's first process", &network_sockets);
    if (reply.has_tproxy && !reply.error.empty())
        sys::fail("cannot set up the sandbox's network: ", reply.error);
    refuse_exhaustion(sys::Error(reply.error, reply.code), "net");
    network_problem = reply.error;
    captures.own_namespace = reply.has_namespace;
    captures.tproxy = reply.has_tproxy;
    return reply.has_tproxy;
}

void NativeBackend::start_building(policy::Layout layout, bool private_ipc,
                                   const std::vector<Endpoint>& endpoints) {
    BuildRequest request{std::move(layout), private_ipc, {}};
    std::vector<int> sockets;
    for (const auto& endpoint : endpoints) {
        request.endpoints.push_back(endpoint.path);
        sockets.push_back(endpoint.socket);
    }
    sys::send(socket_.get(), request, sockets);
}

std::optional<sys::Message> await_keeper(int socket) {
    constexpr std::chrono::seconds timeout{30};
    if (!sys::wait_readable({socket}, timeout))
        sys::fail("the sandbox was not built after ", timeout.count(),
                  " seconds; one of the mounts in --dry-run may be hung");
    return sys::receive_message(socket);
}

std::vector<sys::Fd> NativeBackend::await_namespaces() {
    std::vector<sys::Fd> fds;
    if (const KeeperReply reply = await_reply(socket_, fds); fds.size() != namespace_count + 1)
        sys::fail(reply.error);
    root = std::move(fds.back());
    fds.pop_back();
    return fds;
}

int NativeBackend::run(const JoinInfo& join_info, const Invocation& invocation,
                       const std::vector<int>& inherited, const Waiter& wait) {
    return run_confined(join_info, {[&] { return exec_command(invocation); }, inherited}, wait);
}

} // namespace sandbox
