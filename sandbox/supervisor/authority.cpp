#include "sandbox/supervisor/authority.hpp"

#include "sys/error.hpp"
#include "sys/spawn.hpp"

namespace sandbox {

sys::Fd make_authority(const policy::Policy& policy, const policy::Injection& injection,
                       policy::Layout& layout) {
    sys::Strings hosts;
    for (const auto& credential : policy.credentials) sys::append(hosts, credential.hosts);
    for (const auto& login : injection.logins) sys::append(hosts, login.hosts);
    sys::Strings arguments{"gateway", "authority"};
    for (const auto& host : hosts) {
        std::string name = host.substr(0, host.rfind(':')).substr(host.starts_with("*.") ? 2 : 0);
        // An authority that names no host could vouch for all.
        if (host.starts_with(policy::plain_scheme)) name = "invalid";
        if (!sys::contains(arguments, name)) arguments.push_back(name);
    }
    sys::Fd whole = sys::memory_file("authority", "");
    const auto [process, status, certificate] = sys::run_and_capture(
        {host::own_program("gateway"), arguments, {}, {-1, sys::captured, sys::captured, whole.get()}});
    if (status != 0) sys::fail("cannot make the session's certificate authority: ", certificate);
    for (auto& mount : layout.mounts)
        if (mount.kind == policy::Mount::Kind::text && sys::contains(injection.bundles, mount.path))
            mount.source += certificate;
    return whole;
}

} // namespace sandbox
