#include "sandbox/confine/landlock.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <cstdint>

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

// From linux/landlock.h, which is missing or out of date on the systems that we build on.
constexpr long create_ruleset = 444, add_rule = 445, restrict_self = 446;
constexpr std::uint64_t write_file = 1 << 1, read_file = 1 << 2, refer = 1 << 13, truncate_file = 1 << 14;
constexpr std::uint64_t execute = 1 << 0, read_directory = 1 << 3, first_rights = (1 << 13) - 1,
                        resolve_unix = 1 << 16;
constexpr std::uint64_t remove_entries = 1 << 4 | 1 << 5;
constexpr std::uint64_t scope_sockets = 1 << 0, scope_signals = 1 << 1;
constexpr int query_version = 1, rule_path_beneath = 1;

struct Ruleset {
    std::uint64_t files, network, scopes;
};

struct [[gnu::packed]] PathBeneath {
    std::uint64_t access;
    std::int32_t fd;
};

long allow(const sys::Fd& ruleset, int fd, std::uint64_t access) {
    const PathBeneath rule{access, fd};
    return syscall(add_rule, ruleset.get(), rule_path_beneath, &rule, 0);
}

sys::Fd make_ruleset(const Ruleset& handled) {
    return sys::checked_fd(syscall(create_ruleset, &handled, sizeof handled, 0), "cannot use Landlock");
}

void apply(const sys::Fd& ruleset) {
    sys::check(syscall(restrict_self, ruleset.get(), 0), "cannot apply Landlock");
}

std::uint64_t scopes_of(unsigned long version) {
    return version >= landlock_has::scopes ? scope_sockets | scope_signals : 0;
}

std::uint64_t writing_of(unsigned long version) {
    return write_file | (version >= landlock_has::truncation ? truncate_file : 0);
}

void allow_stdio(const sys::Fd& ruleset, unsigned long version) {
    for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
        const int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        // This fails for pipes and sockets, which Landlock leaves alone.
        allow(ruleset, fd, (mode == O_WRONLY ? 0 : read_file) | (mode == O_RDONLY ? 0 : writing_of(version)));
    }
}

} // namespace

unsigned long landlock_version() {
    return static_cast<unsigned long>(std::max(syscall(create_ruleset, nullptr, 0, query_version), 0L));
}

void scope_abstract_sockets() {
    if (landlock_version() >= landlock_has::scopes) apply(make_ruleset({0, 0, scope_sockets}));
}

void restrict_to_scopes() {
    if (const std::uint64_t scopes = scopes_of(landlock_version()); scopes != 0)
        apply(make_ruleset({0, 0, scopes}));
}

void restrict_with_landlock(const sys::Strings& socket_places) {
    const unsigned long version = landlock_version();
    if (version < landlock_has::renames)
        return; // the first version would forbid every rename between directories
    // Another sandbox could pass a directory in which it has mount points, which the kernel does not protect
    // here.
    const std::uint64_t files = read_file | writing_of(version) | refer | remove_entries;
    const sys::Fd ruleset =
        make_ruleset({files | (socket_places.empty() ? 0 : resolve_unix), 0, scopes_of(version)});
    sys::check(allow(ruleset, sys::open_file("/", O_PATH).get(), files), "cannot add a Landlock rule");
    // Some releases of slurmstepd start a TaskProlog through a descriptor of their own program, which is on
    // no mount inside.
    allow(ruleset, sys::Fd(open("/proc/self/exe", O_PATH | O_CLOEXEC)).get(), read_file);
    for (const auto& path : socket_places)
        if (const sys::Fd place = sys::try_open_exact(path))
            sys::check(allow(ruleset, place.get(), resolve_unix), "cannot add a Landlock rule for ", path);
    allow_stdio(ruleset, version);
    apply(ruleset);
}

void restrict_to(const std::vector<policy::PathRule>& rules, unsigned long version) {
    const std::uint64_t sockets = version >= landlock_has::unix_sockets ? resolve_unix : 0;
    const std::uint64_t all =
        first_rights | writing_of(version) | sockets | (version >= landlock_has::renames ? refer : 0);
    const std::uint64_t of_files = execute | read_file | writing_of(version) | sockets;
    using enum policy::PathRule::Access;
    const std::map<policy::PathRule::Access, std::uint64_t> rights{
        {none, 0},
        {list, read_directory},
        {read, execute | read_file | read_directory | sockets},
        {write, all}};
    const sys::Fd ruleset = make_ruleset({all, 0, scopes_of(version)});
    for (const auto& [path, access] : rules) {
        const sys::Fd found = sys::try_open_exact(path);
        if (!found) continue; // it has gone, or has become a link
        const bool is_directory = S_ISDIR(sys::status_of(found.get()).st_mode);
        if (const std::uint64_t given = rights.at(access) & (is_directory ? all : of_files); given != 0)
            sys::check(allow(ruleset, found.get(), given), "cannot add a Landlock rule for ", path);
    }
    allow_stdio(ruleset, version);
    apply(ruleset);
}

} // namespace sandbox
