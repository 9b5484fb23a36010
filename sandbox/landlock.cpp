#include "sandbox/landlock.hpp"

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

long landlock_version() { return syscall(create_ruleset, nullptr, 0, query_version); }

sys::Fd make_ruleset(const Ruleset& handled) {
    return sys::Fd(static_cast<int>(
        sys::check(syscall(create_ruleset, &handled, sizeof handled, 0), "cannot use Landlock")));
}

void apply(const sys::Fd& ruleset) {
    sys::check(syscall(restrict_self, ruleset.get(), 0), "cannot apply Landlock");
}

} // namespace

void scope_abstract_sockets() {
    if (landlock_version() >= 6) apply(make_ruleset({0, 0, scope_sockets}));
}

void restrict_with_landlock() {
    const long version = landlock_version();
    if (version < 2) return; // the first version would forbid every rename between directories
    const std::uint64_t writing = write_file | (version >= 3 ? truncate_file : 0);
    const Ruleset handled{read_file | writing | refer, 0, version >= 6 ? scope_sockets | scope_signals : 0};
    const sys::Fd ruleset = make_ruleset(handled);

    sys::check(allow(ruleset, sys::open_file("/", O_PATH).get(), handled.files),
               "cannot add a Landlock rule");
    for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
        const int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        // This fails for pipes and sockets, which Landlock leaves alone.
        allow(ruleset, fd, (mode == O_WRONLY ? 0 : read_file) | (mode == O_RDONLY ? 0 : writing));
    }
    apply(ruleset);
}

} // namespace sandbox
