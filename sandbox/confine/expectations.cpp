#include "sandbox/confine/expectations.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>

namespace sandbox {
namespace {

using Kind = Expectation::Kind;

bool holds(const Expectation& expectation) {
    const sys::Fd found = sys::try_open_exact(expectation.path);
    const bool same = expectation.identity.empty() || sys::identity_of(found.get()) == expectation.identity;
    if (expectation.kind == Kind::out_of_reach)
        return !same ||
               !sys::Fd(open(expectation.path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct statvfs mount{};
    return same && (expectation.kind == Kind::present ||
                    (fstatvfs(found.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0));
}

bool is_checked(const policy::Plan& plan, const policy::Mount& mount) {
    const policy::Mount* own = plan.relocated.mount_of(mount.path);
    // firejail may mount a /sys of its own.
    return plan.backend != policy::BackendKind::landlock && mount.is_host_path() &&
           (plan.backend != policy::BackendKind::firejail || mount.path != "/sys") &&
           (own == nullptr || own->kind != policy::Mount::Kind::copy_over);
}

} // namespace

std::vector<Expectation> expectations_of(const policy::Plan& plan, const std::string& home,
                                         sys::Strings& missing) {
    std::vector<Expectation> expectations;
    const auto expect = [&](Kind kind, const std::string& path) {
        const std::string identity = sys::identity_of(sys::try_open_exact(path).get());
        if (!identity.empty()) expectations.push_back({kind, path, identity});
        return !identity.empty();
    };
    for (const std::string& path : {home, std::string("/tmp")})
        if (const policy::Mount* mount = plan.layout.mount_of(path); mount == nullptr || !mount->shows_host())
            expect(Kind::out_of_reach, path);
    for (const auto& rule : plan.restrictions)
        if (rule.hidden) expect(Kind::out_of_reach, rule.path);
    for (const auto& mount : plan.layout.mounts) {
        if (!is_checked(plan, mount)) continue;
        // firejail builds such a directory anew, from its entries.
        if (plan.backend == policy::BackendKind::firejail && mount.kind == policy::Mount::Kind::read_only &&
            std::ranges::any_of(plan.store.parents,
                                [&](const auto& it) { return sys::within(it, mount.path); })) {
            expectations.push_back({Kind::read_only, mount.path, ""});
            continue;
        }
        if (expect(mount.kind == policy::Mount::Kind::read_only ? Kind::read_only : Kind::present,
                   mount.path))
            continue;
        if (!mount.optional)
            sys::fail("cannot provide ", mount.path, " for ", mount.reason,
                      ": it has gone, or become a link");
        missing.push_back(mount.path);
    }
    return expectations;
}

void check_expectations(const std::vector<Expectation>& expectations) {
    const std::map<Kind, const char*> states{{Kind::out_of_reach, "out of reach"},
                                             {Kind::present, "the host's"},
                                             {Kind::read_only, "the host's, and read-only"}};
    for (const auto& expectation : expectations)
        if (!holds(expectation))
            sys::fail("the sandbox is not as planned, so nothing was run: ", expectation.path, " should be ",
                      states.at(expectation.kind), "; `agent-sandbox doctor` lists the other backends");
}

} // namespace sandbox
