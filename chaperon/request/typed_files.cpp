#include "chaperon/request/typed_files.hpp"

#include "chaperon/failure.hpp"
#include "host/this_host.hpp"
#include "policy/plan/agent_places.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace chaperon {

TypedFiles::Place TypedFiles::judge(const std::string& path, bool writing, bool trusted) const {
    const host::ThisHost host;
    const policy::AgentPlaces places(session_, host);
    const host::Route route = host.resolve(path);
    const policy::Mount* mount = layout_.mount_of(route.path);
    const bool granted = mount != nullptr && mount->source == mount->path &&
                         (writing ? mount->kind == policy::Mount::Kind::writable : mount->shows_host());
    Place place{route.path, granted || route.path == "/dev/null",
                std::ranges::any_of(route.steps, [&](const auto& step) { return places.holds(step); })};
    if (place.in_sandbox) return place;
    if (!trusted)
        deny(path, " is not allowed in a directive: the sandbox cannot ", writing ? "write" : "read",
             " it; if you mean it, give the option on the command line");
    if (const host::Route::Link* link = places.link_on(route))
        deny(path, " is not allowed: a sandbox could have made the link ", link->path, "; if you mean ",
             route.path, ", name that");
    return place;
}

sys::Fd TypedFiles::open(const std::string& path, int flags, mode_t mode, bool trusted) const {
    const Place place = judge(path, (flags & O_ACCMODE) != O_RDONLY, trusted);
    // Such as /dev/fd/63, which has no canonical path.
    if (trusted && !place.changeable) return sys::open_file(path, flags, mode);
    const sys::Fd directory = sys::open_exact(sys::parent(place.path));
    return sys::checked_fd(openat(directory.get(), sys::leaf(place.path).c_str(),
                                  flags | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC, mode),
                           "cannot open ", path);
}

void TypedFiles::check_program(const std::string& path) const {
    if (const Place place = judge(path, true, true); place.in_sandbox && place.path != "/dev/null")
        deny(path, " is not allowed: Slurm would run it outside, and the sandbox can change it; "
                   "keep it where the sandbox cannot write");
}

} // namespace chaperon
