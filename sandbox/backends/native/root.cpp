// Each mount is first made in a staging tmpfs that nobody else can touch, restricted there, and only then
// moved onto a descriptor of its place. No path is looked up twice and no link is followed, so a sandbox that
// is already running in the same project cannot redirect anything. All of it works on Linux 4.18.
#include "sandbox/backends/native/root.hpp"

#include "sandbox/backends/native/mount_flags.hpp"
#include "sys/file.hpp"
#include "sys/kernel.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Kind = policy::Mount::Kind;
constexpr unsigned long inert = MS_NOSUID | MS_NODEV;
constexpr size_t max_copy_size = size_t{256} << 20;

void mount_new(const char* type, const std::string& path, unsigned long flags, const char* options) {
    sys::check(mount(type, path.c_str(), type, flags, options), "cannot mount ", type);
}

// Always recursive: a plain bind would uncover what the host's own mounts hide.
void bind_tree(const std::string& source, const std::string& target) {
    sys::check(mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "cannot bind");
}

void make_node(int directory, const std::string& name, bool is_directory) {
    const int result = is_directory ? mkdirat(directory, name.c_str(), 0755)
                                    : mknodat(directory, name.c_str(), S_IFREG | 0644, 0);
    if (result < 0 && errno != EEXIST) sys::fail_errno("cannot make a mount point");
}

// Empty files take memory too. This allows one for each page.
long inodes_for(unsigned memory_share) { return sysconf(_SC_PHYS_PAGES) / 100 * memory_share; }

bool is_directory(const sys::Fd& file) { return S_ISDIR(sys::status_of(file.get()).st_mode); }

// Returns false, with nothing changed, if the kernel cannot pivot away from the present root.
bool pivot_to_staging() {
    mount_new("tmpfs", "/tmp", inert, "mode=700,size=10%"); // it holds the copies that can be written
    sys::check(chdir("/tmp"), "cannot enter /tmp");
    for (const char* name : {"host", "root", "proc"}) make_node(AT_FDCWD, name, true);
    if (syscall(SYS_pivot_root, ".", "host") == 0) return true;
    if (errno != EINVAL) sys::fail_errno("cannot change the root");
    sys::check(umount2(".", MNT_DETACH), "cannot change the root");
    return false;
}

// Diskless nodes run from the initramfs, which is mounted on nothing and so cannot be moved. A copy on top of
// it can. No path leads to what lies under the topmost mount at "/".
void cover_root_with_copy() {
    bind_tree("/", "/tmp");
    sys::check(chdir("/tmp"), "cannot enter a copy of the root");
    sys::check(mount(".", "/", nullptr, MS_MOVE, nullptr), "cannot cover the root");
    sys::check(chroot(".") == 0 ? chdir("/") : -1, "cannot enter a copy of the root");
}

// Afterwards the host is at /host, and the new root is to grow at /root.
void enter_staging() {
    // Private, so that a mount which the host gains later does not arrive here unrestricted.
    sys::check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "cannot make mounts private");
    if (!pivot_to_staging()) {
        cover_root_with_copy();
        if (!pivot_to_staging()) sys::fail("cannot change the root: the kernel refuses pivot_root here");
    }
}

// In the staging directory.
std::string empty_node(bool is_directory) {
    std::string path = is_directory ? "/empty-directory" : "/empty-file";
    make_node(AT_FDCWD, path, is_directory);
    return path;
}

struct Placed {
    sys::Fd root;
    bool own = false; // it shows nothing of the host's
};
using Places = std::map<std::string, Placed>;

class Builder {
public:
    explicit Builder(sys::Fd shared, std::map<std::string, sys::Fd> clones = {})
        : clones_(std::move(clones)), host_(sys::open_file("/host", O_PATH)), shared_(std::move(shared)) {
        make_scratch("/root", "mode=755", true);
        placed_["/"] = {sys::open_file("/root", O_PATH), true};
    }

    void add(const std::vector<policy::Mount>& mounts) {
        std::vector<std::pair<const policy::Mount*, std::string>> parts;
        for (const auto& mount : mounts)
            attempt(mount, [&] {
                const std::string part = sys::cat("/", &mount - mounts.data());
                prepare(mount, part);
                parts.emplace_back(&mount, part);
            });
        add_mount_flags(flags_);
        for (const auto& part : parts) attempt(*part.first, [&] { place(*part.first, part.second); });
    }

    // Keeps each path from being renamed or removed, by making it a mount point, which the kernel protects
    // anywhere in the namespace. A mount at the path itself would make rename(2) across it fail. So each is
    // bound into a hidden directory, and covered there.
    void pin(const sys::Strings& paths) {
        if (paths.empty()) return;
        const sys::Fd pins = reach(inside::pins, true);
        for (const auto& path : paths) {
            const sys::Fd pinned = sys::open_exact(directory_of(path), sys::leaf(path), true);
            const std::string name = std::to_string(&path - paths.data());
            make_node(pins.get(), name, is_directory(pinned));
            for (const auto& layer : {sys::fd_path(pinned.get()), empty_node(is_directory(pinned))})
                bind_tree(layer, sys::fd_path(sys::open_exact(pins.get(), name, true).get()));
        }
        mount_new("tmpfs", sys::fd_path(pins.get()), inert | MS_RDONLY, "mode=0");
    }

    void seal() const {
        for (const auto& directory : sealed_)
            sys::check(mount(nullptr, sys::fd_path(directory.get()).c_str(), nullptr,
                             MS_REMOUNT | MS_BIND | MS_RDONLY | inert, nullptr),
                       "cannot make a directory read-only");
    }

    void enter() {
        sys::check(fchdir(placed_["/"].root.get()), "cannot enter the new root");
        sys::check(syscall(SYS_pivot_root, ".", "."), "cannot change to the new root");
        sys::check(umount2(".", MNT_DETACH), "cannot detach the host");
    }

private:
    static void attempt(const policy::Mount& mount, const auto& step) try {
        step();
    } catch (const sys::Error& error) {
        rethrow_unless_optional(mount, error);
    }

    void make_scratch(const std::string& path, const char* options, bool sealed) {
        make_node(AT_FDCWD, path, true);
        mount_new("tmpfs", path, inert, options);
        if (sealed) sealed_.push_back(sys::open_file(path, O_PATH));
    }

    void bind_from(const sys::Fd& base, const policy::Mount& mount, const std::string& part) {
        const sys::Fd source = sys::open_exact(base.get(), mount.source);
        make_node(AT_FDCWD, part, is_directory(source));
        bind_tree(sys::fd_path(source.get()), part);
        flags_[part] = MS_NOSUID;
        if (mount.kind != Kind::device) flags_[part] |= MS_NODEV;
        if (mount.kind == Kind::read_only) flags_[part] |= MS_RDONLY;
    }

    void copy(const policy::Mount& mount, const std::string& target) const {
        write_copy(sys::open_exact(host_.get(), mount.source), mount, target);
    }

    void prepare(const policy::Mount& mount, const std::string& part) {
        if (const auto clone = clones_.find(mount.path); clone != clones_.end()) {
            make_node(AT_FDCWD, part, is_directory(clone->second));
            sys::check(syscall(sys::kernel::move_mount, clone->second.get(), "",
                               sys::open_file(part, O_PATH).get(), "", sys::kernel::move_between_descriptors),
                       "cannot mount");
            return;
        }
        switch (mount.kind) {
        case Kind::read_only:
        case Kind::writable:
        case Kind::lasting:
        case Kind::held:
        case Kind::device: bind_from(host_, mount, part); break;
        case Kind::scratch:
            if (mount.source.empty()) {
                make_scratch(
                    part,
                    sys::cat("size=", mount.memory_share, "%,nr_inodes=", inodes_for(mount.memory_share))
                        .c_str(),
                    false);
            } else if (mount.source.starts_with('/')) {
                bind_from(host_, mount, part);
            } else {
                make_node(shared_.get(), mount.source, true);
                bind_from(shared_, mount, part);
            }
            sys::check(chmod(part.c_str(),
                             mount.path.ends_with("/tmp") || mount.path.ends_with("/shm") ? 01777 : 0700),
                       "cannot set its mode");
            break;
        case Kind::sealed: make_scratch(part, "mode=755", true); break;
        case Kind::text:
            write_text(mount.source, part);
            bind_tree(part, part);
            flags_[part] = MS_RDONLY;
            break;
        case Kind::copy_over:
            copy(mount, part);
            bind_tree(part, part);
            break;
        case Kind::proc:
            make_node(AT_FDCWD, part, true);
            // Files like sys/kernel/core_pattern obey root's user id, without any capability.
            mount_new("proc", part,
                      inert | MS_NOEXEC | (getuid() == 0 ? static_cast<unsigned long>(MS_RDONLY) : 0),
                      nullptr);
            break;
        case Kind::terminals:
            make_node(AT_FDCWD, part, true);
            mount_new("devpts", part, MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=666,mode=620");
            break;
        case Kind::copy:
        case Kind::lasting_copy:
        case Kind::link: break;
        }
    }

    void place(const policy::Mount& mount, const std::string& part) {
        if (mount.kind == Kind::lasting_copy) return; // ProjectStore has made it
        if (mount.kind != Kind::link && mount.kind != Kind::copy) {
            sys::Fd root = sys::open_file(part, O_PATH);
            const bool directory = is_directory(root);
            if (mount.lies_on_mask)
                bind_tree(empty_node(directory), sys::fd_path(reach(mount.path, directory).get()));
            const sys::Fd target = reach(mount.path, directory);
            sys::check(::mount(part.c_str(), sys::fd_path(target.get()).c_str(), nullptr, MS_MOVE, nullptr),
                       "cannot mount");
            if (sys::within(last_directory_.first, mount.path)) last_directory_ = {};
            if (directory)
                placed_[mount.path] = {std::move(root), mount.is_private() || mount.kind == Kind::sealed};
            return;
        }
        const int directory = directory_of(mount.path);
        const std::string name = sys::leaf(mount.path);
        if (!mount_above(mount.path)->second.own) sys::fail("it would be made on the host");
        if (mount.kind == Kind::copy)
            copy(mount, sys::under(sys::fd_path(directory), name));
        else if (symlinkat(mount.source.c_str(), directory, name.c_str()) < 0 && errno != EEXIST)
            sys::fail_errno("cannot make a link");
    }

    [[nodiscard]] Places::const_iterator mount_above(std::string path) const {
        while (!placed_.contains(path)) path = sys::parent(path);
        return placed_.find(path);
    }

    // Opens PATH in the new root. What is missing is made, but never on the host. It starts from the nearest
    // mount, since another step of the job can rename the directories that lead there.
    [[nodiscard]] sys::Fd reach(const std::string& path, bool directory) {
        const auto& [start, mount] = *mount_above(path);
        if (start == path) return sys::open_exact(mount.root.get(), "/");
        if (mount.own) make_node(directory_of(path), sys::leaf(path), directory);
        return sys::open_exact(directory_of(path), sys::leaf(path));
    }

    // The directory that PATH lies in. It stays open for the next call, since the mounts are sorted by path.
    [[nodiscard]] int directory_of(const std::string& path) {
        if (const std::string parent = sys::parent(path); parent != last_directory_.first)
            last_directory_ = {parent, reach(parent, true)};
        return last_directory_.second.get();
    }

    std::pair<std::string, sys::Fd> last_directory_;
    std::map<std::string, sys::Fd> clones_;
    Places placed_;
    std::vector<sys::Fd> sealed_;
    std::map<std::string, unsigned long> flags_;
    sys::Fd host_, shared_;
};

} // namespace

void write_text(const std::string& text, const std::string& target) {
    sys::create_file(target, text, text.starts_with("#!") ? 0755 : 0644);
}

void write_copy(const sys::Fd& found, const policy::Mount& mount, const std::string& target) {
    sys::create_file(target,
                     mount.filtered ? mount.content : sys::read_regular(found, max_copy_size, mount.source),
                     (sys::status_of(found.get()).st_mode & ACCESSPERMS) | S_IWUSR);
}

void rethrow_unless_optional(const policy::Mount& mount, const sys::Error& error) {
    if (!mount.optional || (error.code() != ENOENT && error.code() != EACCES))
        sys::fail("cannot provide ", mount.path, " for ", mount.reason, ": ", error.what());
}

void enter_root(const policy::Layout& layout, const std::vector<Endpoint>& endpoints) {
    umask(0);
    sys::raise_soft_limits();
    sys::Fd own_directory(open(".", O_PATH | O_CLOEXEC));
    enter_staging();
    mount_new("proc", "/proc", inert | MS_NOEXEC, nullptr);
    Builder builder(std::move(own_directory));
    builder.add(layout.mounts);
    builder.pin(layout.pins);
    umask(077);
    for (const auto& endpoint : endpoints) sys::listen_at(endpoint.socket, "/root" + endpoint.path);
    builder.seal();
    builder.enter();
}

void stage_tree(const policy::Layout& layout, std::map<std::string, sys::Fd> clones) {
    enter_staging();
    bind_tree("/host/proc", "/proc"); // we are in the host's PID namespace, and may not mount that anew
    Builder builder({}, std::move(clones));
    builder.add(layout.mounts);
    builder.pin(layout.pins);
    builder.seal();
}

} // namespace sandbox
