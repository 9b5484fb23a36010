// The table of what each backend can enforce. Warnings, `doctor`, `verify` and docs/security.md follow it.
#pragma once

#include "policy/model/policy.hpp"

namespace policy {

// Tickets hold these numbers.
enum class BackendKind : std::uint8_t { native = 0, bwrap = 1, firejail = 2, landlock = 3 };
// From the strongest down.
inline constexpr std::array backends = {BackendKind::native, BackendKind::bwrap, BackendKind::firejail,
                                        BackendKind::landlock};
bool is_weaker(BackendKind one, BackendKind other);

std::string name_of(BackendKind backend);

struct Protection {
    std::string_view name; // the setting that asks for it, if there is one
    std::string_view what;
    std::string_view backends;

    [[nodiscard]] bool comes_with(BackendKind backend) const;
};

// clang-format off
inline constexpr auto protections = std::to_array<Protection>({
    {"files", "Only granted files can be read or written", "native bwrap firejail landlock"},
    {"sockets", "The sockets of munge, D-Bus and systemd are out of reach", "native bwrap firejail landlock"},
    {"signals", "Processes outside cannot be traced or signalled", "native bwrap firejail landlock"},
    {"network", "Network rules hold", "native bwrap firejail landlock"},
    {"metadata", "Other files cannot be looked up, and their times cannot be set", "native bwrap firejail"},
    {"processes", "Processes outside, and their command lines, are invisible", "native bwrap firejail"},
    {"protected_paths", "Protected paths are covered in advance, and not only put back", "native bwrap firejail"},
    {"private_ipc", "System V IPC and `/dev/shm` are private", "native bwrap firejail"},
    {"filter_passwd", "Other users' names are hidden", "native bwrap"},
    {"links", "A link on the way to a restricted path cannot be replaced", "native"},
    {"loopback", "The loopback is the sandbox's own, and UDP works", "native"},
});
// clang-format on

// The first version of Landlock that restricts each.
namespace landlock_has {
inline constexpr unsigned long renames = 2, truncation = 3, scopes = 6, unix_sockets = 9;
}

bool provides(BackendKind backend, std::string_view protection);

// These backends cannot mount our files over the host's, so the files go elsewhere. See relocation.hpp.
inline bool relocates(BackendKind backend) {
    return backend == BackendKind::firejail || backend == BackendKind::landlock;
}

// A warning that names the policy's rules which the backend cannot enforce; empty if there are none. Throws
// if the admin set one. LINKS are those that the plan pins.
std::string unenforced_rules(BackendKind backend, const Policy& policy, const sys::Strings& links);

} // namespace policy
