// The holder; see policy/wire/holder.hpp. It runs as the engine's root, and hears only the gateway.
//
//     holder SOCKET         serves until the gateway closes that
//     holder in NAMESPACE   succeeds if it is in that network namespace
#include "policy/wire/holder.hpp"
#include "sandbox/backends/native/mount_flags.hpp"
#include "sandbox/capture/network_namespace.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Kind = policy::HolderRequest::Kind;

std::string own_network() { return sys::read_link("/proc/self/ns/net").value_or(""); }

// Private, or what is mounted in it later would show up in the source too.
void bind_at(const sys::Fd& source, const sys::Fd& parent, const std::string& place, bool writable) {
    sys::check(mount(sys::fd_path(source.get()).c_str(),
                     sys::fd_path(sys::open_exact(parent.get(), place).get()).c_str(), nullptr,
                     MS_BIND | MS_REC, nullptr),
               "cannot bind");
    const sys::Fd top = sys::open_exact(parent.get(), place);
    sys::check(mount(nullptr, sys::fd_path(top.get()).c_str(), nullptr, MS_REC | MS_PRIVATE, nullptr),
               "cannot make a mount private");
    if (!writable) add_mount_flags({{sys::fd_path(top.get()), MS_RDONLY}});
}

class Stage {
public:
    Stage() = default;
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    ~Stage() { clear(); }

    // No link is followed, since the agent is running.
    void fill(const std::string& directory, const std::vector<policy::StagedBind>& binds) {
        join_engine();
        sys::check(mkdir(directory.c_str(), 0700), "cannot make ", directory);
        directory_ = directory;
        sys::check(mount("tmpfs", directory.c_str(), "tmpfs", 0, "mode=700"), "cannot mount at ", directory);
        sys::check(mount(nullptr, directory.c_str(), nullptr, MS_PRIVATE, nullptr),
                   "cannot make a mount private");
        const std::string draft = directory + "/draft";
        const sys::Fd stage = sys::make_exact(draft);
        for (const auto& staged : binds) {
            const std::string name = sys::cat(&staged - binds.data());
            const sys::Fd source = sys::open_exact(staged.source);
            if (sys::identity_of(source.get()) != staged.identity)
                sys::fail(staged.source, " has just been replaced");
            sys::check(S_ISDIR(sys::status_of(source.get()).st_mode)
                           ? mkdirat(stage.get(), name.c_str(), 0700)
                           : mknodat(stage.get(), name.c_str(), S_IFREG | 0600, 0),
                       "cannot make a mount point");
            bind_at(source, stage, name, staged.writable);
            for (const auto& part : staged.parts)
                bind_at(sys::open_exact(part.source), stage, name + part.place, part.writable);
        }
        sys::check(rename(draft.c_str(), sys::under(directory, policy::finished_stage).c_str()),
                   "cannot rename ", draft);
    }

    void clear() {
        if (directory_.empty()) return;
        umount2(directory_.c_str(), MNT_DETACH);
        rmdir(std::exchange(directory_, {}).c_str());
    }

private:
    // Our parent is the engine's monitor of this container, and has the mounts from which it takes binds.
    void join_engine() {
        if (has_joined_) return;
        const std::string status = sys::read_file(sys::cat(policy::holder_proc, "/self/stat"));
        const std::string parent = sys::words(status.substr(status.rfind(')') + 1)).at(1);
        sys::check(
            setns(sys::open_file(sys::cat(policy::holder_proc, "/", parent, "/ns/mnt"), O_RDONLY).get(),
                  CLONE_NEWNS),
            "cannot join the engine's mounts");
        has_joined_ = true;
    }

    std::string directory_;
    bool has_joined_ = false;
};

std::vector<sys::Fd> carry_out(const policy::HolderRequest& request, Stage& stage) {
    std::vector<sys::Fd> sockets;
    switch (request.kind) {
    case Kind::capture:
        bring_up_loopback({request.address});
        sockets = capture_traffic({request.address});
        std::ranges::move(listen_inside({policy::Network::Mode::filtered}), std::back_inserter(sockets));
        break;
    case Kind::socket:
        sockets.push_back(sys::ip_socket(sys::ip(request.address.c_str()).family(), request.type));
        break;
    case Kind::reply_socket:
        sockets.push_back(
            sys::ip_listener({sys::ip(request.address.c_str()), request.port}, SOCK_DGRAM, true));
        break;
    case Kind::stage: stage.fill(request.directory, request.binds); break;
    case Kind::unstage: stage.clear(); break;
    }
    return sockets;
}

int serve(const std::string& path) {
    const sys::Fd gateway = sys::connect_to(path, SOCK_STREAM);
    sys::send_message(gateway.get(), own_network());
    Stage stage;
    while (const auto message = sys::receive_message(gateway.get())) {
        std::vector<sys::Fd> sockets;
        const std::string error = sys::error_of(
            [&] { sockets = carry_out(sys::decode<policy::HolderRequest>(message->bytes), stage); });
        sys::send_message(gateway.get(), error, sys::numbers_of(sockets));
    }
    return 0;
}

} // namespace
} // namespace sandbox

int main(int argc, char** argv) {
    return sys::guarded([&] {
        if (argc == 3) return sandbox::own_network() == argv[2] ? 0 : 1;
        if (argc != 2) sys::fail("this program is for agent-sandbox's use only");
        return sandbox::serve(argv[1]);
    });
}
