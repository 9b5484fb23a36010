// Only options that bubblewrap 0.4 has. It mounts by path, so the result is checked; see expectations.hpp.
#include "sandbox/backends/fallback/translation.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Kind = policy::Mount::Kind;

sys::Strings words_for(const policy::Mount& mount, const std::string& root,
                       std::vector<sys::Fd>& descriptors) {
    const std::string if_there = mount.optional ? "-try" : "";
    const std::string own = root + mount.path;
    switch (mount.kind) {
    case Kind::read_only: return {"--ro-bind" + if_there, mount.source, mount.path};
    case Kind::held:
    case Kind::writable: return {"--bind" + if_there, mount.source, mount.path};
    case Kind::device: return {"--dev-bind" + if_there, mount.source, mount.path};
    case Kind::lasting:
    case Kind::scratch:
    case Kind::sealed:
        return mount.source.empty() ? sys::Strings{"--tmpfs", mount.path}
                                    : sys::Strings{"--bind", mount.source, mount.path};
    case Kind::text: return {"--ro-bind", own, mount.path};
    case Kind::copy_over: return {"--bind" + if_there, own, mount.path};
    case Kind::copy:
        if (access(own.c_str(), F_OK) < 0) return {};
        descriptors.push_back(sys::open_file(own, O_RDONLY));
        return {"--file", sys::cat(keeper_socket + descriptors.size()), mount.path};
    case Kind::link: // --dev has made the usual links in /dev
        if (sys::parent(mount.path) == "/dev" &&
            sys::is_one_of(sys::leaf(mount.path), "fd stdin stdout stderr ptmx"))
            return {};
        return {"--symlink", mount.source, mount.path};
    case Kind::proc: return {"--proc", mount.path};
    default: return {};
    }
}

bool is_there_already(const policy::Layout& layout, const policy::Mount& link) {
    const policy::Mount* above = layout.mount_of(sys::parent(link.path));
    return above != nullptr && above->is_private() && !above->source.empty();
}

} // namespace

Translation for_bwrap(const std::string& program, const policy::Plan& plan, const policy::Layout& layout,
                      const std::vector<Endpoint>& endpoints) {
    Translation result{{program, "--unshare-pid", "--as-pid-1", "--chdir", "/", "--dev", "/dev"}};
    sys::Strings& words = result.words;
    if (plan.private_ipc) words.emplace_back("--unshare-ipc");
    if (plan.network.capture == policy::Network::Capture::own_namespace) words.emplace_back("--unshare-net");
    sys::Strings sealed{"/", "/dev"};
    for (const auto& mount : layout.mounts) {
        // make_mount_points has made these, and bubblewrap refuses to make a link that exists.
        if (mount.kind == Kind::link && is_there_already(layout, mount)) continue;
        sys::append(words, words_for(mount, plan.root, result.descriptors));
        if (mount.kind == Kind::sealed) sealed.push_back(mount.path);
    }
    // As in root.cpp: the second bind makes each a mount point.
    for (const auto& path : layout.pins)
        for (int layer = 0; layer < 2 && !sys::read_link(path); ++layer)
            sys::append(words,
                        {"--ro-bind-try", path, sys::cat(inside::pins, "/", &path - layout.pins.data())});
    sys::append(words, {"--tmpfs", inside::pins, "--remount-ro", inside::pins});
    for (const auto& endpoint : endpoints)
        sys::append(words, {"--ro-bind", plan.root + endpoint.path, endpoint.path});
    for (const auto& path : sealed) sys::append(words, {"--remount-ro", path});
    return result;
}

} // namespace sandbox
