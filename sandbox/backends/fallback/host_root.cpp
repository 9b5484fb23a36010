#include "sandbox/backends/fallback/host_root.hpp"

#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <unistd.h>

namespace sandbox {
namespace {

using Kind = policy::Mount::Kind;

} // namespace

// Nothing runs in the sandbox yet, and the plan puts nothing below a link.
void HostRoot::add(const policy::Mount& file) const {
    const std::string path = path_ + file.path;
    try {
        sys::make_directories(file.is_private() || file.kind == Kind::sealed ? path : sys::parent(path),
                              0700);
        if (file.kind == Kind::link)
            sys::check(symlink(file.source.c_str(), path.c_str()), "cannot make a link");
        if (file.kind == Kind::text) write_text(file.source, path);
        if (file.kind == Kind::copy || file.kind == Kind::copy_over)
            write_copy(sys::open_exact(file.source), file, path);
    } catch (const sys::Error& error) {
        rethrow_unless_optional(file, error);
    }
}

void HostRoot::add(const Endpoint& endpoint) const {
    sys::make_directories(sys::parent(path_ + endpoint.path), 0700);
    sys::listen_at(endpoint.socket, path_ + endpoint.path);
}

} // namespace sandbox
