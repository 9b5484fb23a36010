#include "sandbox/supervisor/authority.hpp"

#include "sys/error.hpp"
#include "sys/spawn.hpp"

namespace sandbox {

sys::Fd make_authority(const policy::Policy& policy, const sys::Strings& bundles, policy::Layout& layout) {
    sys::Strings arguments{"gateway", "authority"};
    for (const auto& credential : policy.credentials)
        for (const auto& host : credential.hosts) {
            const std::string name = host.substr(0, host.rfind(':'));
            arguments.push_back(name.substr(name.starts_with("*.") ? 2 : 0));
        }
    sys::Fd whole = sys::memory_file("authority", "");
    const auto [process, status, certificate] = sys::run_and_capture(
        {host::own_program("gateway"), arguments, {}, {-1, sys::captured, sys::captured, whole.get()}});
    if (status != 0) sys::fail("cannot make the session's certificate authority: ", certificate);
    for (auto& mount : layout.mounts)
        if (mount.kind == policy::Mount::Kind::text && sys::contains(bundles, mount.path))
            mount.source += certificate;
    return whole;
}

} // namespace sandbox
