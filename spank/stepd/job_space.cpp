// The scratch directory has a random name, so that nobody can take it first. A link in a directory that is
// root's alone leads there.
#include "spank/stepd/job_space.hpp"

#include "policy/wire/ticket.hpp"
#include "spank/stepd/step_facts.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace spank {
namespace {

constexpr const char* registry = "/run/agent-sandbox-jobs";
constexpr const char* user_subdirectory = "/own";
constexpr std::string_view unchecked = ".unchecked";

// The registry outlasts the slurmd that made it, but that slurmd's lock on it does not.
bool slurmd_calls_epilog() {
    const sys::Fd directory(open(registry, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct flock lock{.l_type = F_WRLCK};
    return directory && fcntl(directory.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// rm follows no link, and no depth or mode stops it. It runs in the background, since a slow epilog drains
// the node.
void remove_trees(const sys::Strings& paths) {
    const sys::Strings words = sys::concat({"rm", "-rf", "--one-file-system", "--"}, paths);

    if (!paths.empty()) sys::spawn({"/bin/rm", words, {}, {-1, -1, -1}});
}

// A scratch directory's name ends with the node's, since the nodes may share the directory that holds them.
std::string own_suffix() { return "@" + sys::host_name(); }

} // namespace

void JobSpace::open_registry() {
    sys::make_directories(registry, 0700);
    // It stays open for as long as slurmd runs.
    const int directory = sys::open_file(registry, O_RDONLY | O_DIRECTORY).release();
    struct flock lock{.l_type = F_RDLCK};
    sys::check(fcntl(directory, F_OFD_SETLK, &lock), "cannot lock ", registry);
    for (const auto& name : sys::list_directory(registry))
        if (sys::is_made_of(name, ".") && sys::to_number(sys::after(name, '.')))
            sys::create_file(sys::cat(registry, "/", name, unchecked), "", 0600);
}

void JobSpace::remove_orphans(const std::string& parent) {
    // In this order, so that a directory which a step is just making has the time to get its link.
    sys::Strings names = sys::list_directory(parent);
    for (const auto& link : sys::list_directory(registry))
        std::erase(names, sys::leaf(sys::read_link(sys::under(registry, link)).value_or("")));
    sys::Strings orphans;
    for (const auto& name : names) {
        if (!name.starts_with("agent-sandbox.") || !name.ends_with(own_suffix())) continue;
        // Anyone can take such a name in /tmp, but only root can make or replace a directory of root's.
        const std::string path = sys::under(parent, name);
        if (struct stat status{}; lstat(path.c_str(), &status) == 0 && status.st_uid == 0 &&
                                  (status.st_mode & ~S_ISGID) == (S_IFDIR | 0700))
            orphans.push_back(path);
    }
    remove_trees(orphans);
}

void JobSpace::remove_ended() {
    for (const auto& name : sys::list_directory(registry)) {
        if (!name.ends_with(unchecked)) continue;
        const auto ended =
            has_ended(static_cast<std::uint32_t>(sys::to_number(sys::before(name, '.')).value_or(0)));
        // Of the steps that start together, one gets to remove the mark.
        if (ended && unlink(sys::under(registry, name).c_str()) == 0 && *ended)
            JobSpace(0, name.substr(0, name.size() - unchecked.size())).remove();
    }
}

JobSpace::JobSpace(uid_t user, std::string name)
    : user_(user), name_(std::move(name)), link_(sys::cat(registry, "/", name_)), ticket_(link_ + ".ticket") {
}

JobSpace::JobSpace(spank_t handle)
    : JobSpace(item_of<uid_t>(handle, S_JOB_UID),
               sys::cat(item_of(handle, S_JOB_ID), ".", item_of<uid_t>(handle, S_JOB_UID))) {}

std::string JobSpace::scratch(const std::string& parent, gid_t group) const {
    if (!slurmd_calls_epilog()) return {};
    if (const auto made = sys::read_link(link_)) return *made + user_subdirectory;
    // Only root can enter the outer directory, so the user has the inner one only through a sandbox's mounts.
    // No other sandbox sees it, and nothing can be moved into it for the epilog to remove.
    const std::string outer =
        sys::cat(parent, "/agent-sandbox.", name_, ".", sys::random_token(), own_suffix());
    std::string inner = outer + user_subdirectory;
    sys::check(mkdir(outer.c_str(), 0700), "cannot make the job's scratch directory in ", parent);
    if (mkdir(inner.c_str(), 0700) == 0 && chmod(inner.c_str(), 0700) == 0 &&
        chown(inner.c_str(), user_, group) == 0 && symlink(outer.c_str(), link_.c_str()) == 0)
        return inner;
    const int code = errno;
    rmdir(inner.c_str());
    rmdir(outer.c_str());
    if (const auto another_steps = sys::read_link(link_)) return *another_steps + user_subdirectory;
    errno = code;
    sys::fail_errno("cannot make the job's scratch directory in ", parent);
}

void JobSpace::keep_ticket(const std::string& ticket) const {
    if (slurmd_calls_epilog() && ticket.size() <= policy::max_ticket_size)
        sys::create_file(ticket_, ticket, 0600);
}

std::optional<std::string> JobSpace::kept_ticket() const {
    const sys::Fd file(open(ticket_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && errno == ENOENT) return std::nullopt;
    return sys::read_all(sys::check(file.get(), "cannot read ", ticket_), policy::max_ticket_size, ticket_);
}

void JobSpace::remove() const {
    unlink(sys::cat(link_, unchecked).c_str());
    unlink(ticket_.c_str());
    if (const auto outer = sys::read_link(link_)) remove_trees({*outer});
    unlink(link_.c_str());
}

} // namespace spank
