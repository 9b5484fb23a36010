#include "sandbox/backends/native/automount_relay.hpp"

#include "sandbox/backends/native/mount_flags.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"
#include "sys/privilege.hpp"

#include <array>

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sandbox {
namespace {

// Where a copy is restricted, in the relay's own namespace. Any directory would do.
constexpr const char* staging_path = "/etc";

struct RelayRequest {
    sys::Strings maps;
    policy::Layout layout;
    std::vector<policy::Restriction> restrictions;
};

// AT_STATX_DONT_SYNC avoids asking a file server, which may be down.
std::string device_of(const sys::Fd& file) {
    struct statx status{};
    sys::check(statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status),
               "cannot examine a mount");
    return sys::cat(status.stx_dev_major, ":", status.stx_dev_minor);
}

class Relay {
public:
    Relay(RelayRequest request, sys::Fd sandbox)
        : request_(std::move(request)), sandbox_(std::move(sandbox)) {
        sys::check(unshare(CLONE_NEWNS), "cannot copy the host's mounts");
        sys::check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
                   "cannot follow the host's mounts");
        own_ = sys::open_file("/proc/self/ns/mnt", O_RDONLY);
        table_ = sys::open_file("/proc/self/mountinfo", O_RDONLY);
    }

    // Until EXIT_SOCKET is readable.
    void run(int exit_socket) {
        std::array<pollfd, 2> watched{{{exit_socket, POLLIN, 0}, {table_.get(), POLLPRI, 0}}};
        do catch_up();
        while (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)) > 0 && watched[0].revents == 0);
    }

private:
    void catch_up() {
        const std::vector<sys::MountPoint> mounts = sys::own_mount_points();
        for (const auto& entry : mounts) {
            if (!sys::within_any(entry.path, request_.maps) || held_.contains(entry.id + entry.path))
                continue;
            const auto parent = std::ranges::find(mounts, entry.parent_id, &sys::MountPoint::id);
            if (parent == mounts.end() || (parent->type != "autofs" && entry.type != "autofs")) continue;
            if (const auto flags = flags_for(entry.path)) pass_on(entry, *flags, parent->device);
            // An open descriptor keeps the entry from expiring. It must be in the host's namespace, where the
            // automounter looks.
            held_[entry.id + entry.path] =
                sys::Fd(openat(host_.get(), entry.path.substr(1).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        }
    }

    // The flags for the sandbox's copy of the mount at PATH. None if it is not granted, or if a rule is about
    // a path in it, since only a launch can make the mounts for that.
    [[nodiscard]] std::optional<unsigned long> flags_for(const std::string& path) const {
        const auto lies_in_it = [&](const auto& item) { return sys::within(item.path, path); };
        const auto lies_below = [&](const policy::Mount& item) {
            return item.path != path && lies_in_it(item);
        };
        const policy::Mount* grant = request_.layout.mount_of(path);
        if (grant == nullptr || !grant->is_host_path() ||
            std::ranges::any_of(request_.restrictions, lies_in_it) ||
            std::ranges::any_of(request_.layout.mounts, lies_below))
            return std::nullopt;
        return grant->kind == policy::Mount::Kind::read_only ? MS_NOSUID | MS_NODEV | MS_RDONLY
                                                             : MS_NOSUID | MS_NODEV;
    }

    // Mounts a restricted copy of ENTRY in the sandbox. The target must be on DEVICE, as it is on the host,
    // so that the copy covers none of the sandbox's own mounts.
    void pass_on(const sys::MountPoint& entry, unsigned long flags, const std::string& device) const {

        // By descriptor, since the agent may be swapping a directory on the way for a link.
        const sys::Fd source(open(entry.path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        if (!source || sys::mount_id_of(source.get()) != entry.id ||
            sys::read_link(sys::fd_path(source.get())) != entry.path ||
            mount(sys::fd_path(source.get()).c_str(), staging_path, nullptr, MS_BIND | MS_REC, nullptr) < 0)
            return;
        sys::guarded([&] {
            sys::check(mount(nullptr, staging_path, nullptr, MS_REC | MS_PRIVATE, nullptr),
                       "cannot make a mount private");
            add_mount_flags({{staging_path, flags}});
            const sys::Fd copy =
                sys::checked_fd(syscall(sys::kernel::open_tree, AT_FDCWD, staging_path,
                                        sys::kernel::open_tree_clone | O_CLOEXEC | sys::kernel::at_recursive),
                                "cannot copy a mount");
            sys::check(setns(sandbox_.get(), CLONE_NEWNS), "cannot enter the sandbox");
            if (const sys::Fd place = sys::open_exact(sys::open_file("/", O_PATH).get(), entry.path, true);
                device_of(place) == device)
                syscall(sys::kernel::move_mount, copy.get(), "", place.get(), "",
                        sys::kernel::move_between_descriptors);
        });
        sys::check(setns(own_.get(), CLONE_NEWNS), "cannot leave the sandbox");
        sys::check(umount2(staging_path, MNT_DETACH), "cannot drop a mount");
    }

    RelayRequest request_;
    sys::Fd sandbox_, own_, table_;
    sys::Fd host_ = sys::open_file("/", O_PATH);
    std::map<std::string, sys::Fd> held_;
};

int serve(int socket) {
    sys::detach({socket});
    sys::raise_soft_limits();
    auto message = sys::receive_message(socket);
    if (!message) return 0;
    // Under the plugin we are in that user namespace already, and have kept the capabilities.
    if (setns(message->fds.at(0).get(), CLONE_NEWUSER) < 0 && errno != EINVAL)
        sys::fail_errno("cannot enter the sandbox's user namespace");
    sys::use_capabilities_to_enter();
    sys::rename_process("automount-relay");
    Relay relay(sys::decode<RelayRequest>(message->bytes), std::move(message->fds.at(1)));
    sys::send_message(socket, "");
    relay.run(socket);
    return 0;
}

} // namespace

AutomountRelay::AutomountRelay() : child_(sys::fork_connected(serve)) {}

AutomountRelay::~AutomountRelay() {
    kill(child_.process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child_.process, nullptr, 0));
}

bool AutomountRelay::may_be_needed() {
    return std::ranges::any_of(sys::own_mount_points(), [](const sys::MountPoint& mount) {
        return mount.type == "autofs" && !sys::within(mount.path, "/proc");
    });
}

void AutomountRelay::start(const policy::Plan& plan, const std::vector<sys::Fd>& namespaces) const {
    sys::send(child_.socket.get(), RelayRequest{plan.automounts, plan.layout, plan.restrictions},
              {namespaces.at(user_namespace).get(), namespaces.at(mount_namespace).get()});
    if (!await_keeper(child_.socket.get()))
        sys::fail("cannot follow the automounts in ", plan.automounts.at(0),
                  "; grant its entries one by one");
}

} // namespace sandbox
