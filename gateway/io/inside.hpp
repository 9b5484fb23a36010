// A network namespace that the gateway serves: the sandbox's, or a container's.
#pragma once

#include "policy/wire/holder.hpp"
#include "sys/fd.hpp"
#include "sys/ip.hpp"

namespace gateway {

struct Inside {
    // The sandbox's, if it has one.
    int user_namespace = -1, network_namespace = -1;
    // A container's is reached through its holder, which ends when this is closed.
    sys::Fd holder;
    mutable sys::Fd socket_finder;
    bool is_container = false;
    bool trusts_authority = true; // a build does not

    // Each is made there.
    [[nodiscard]] sys::Fd socket(const sys::IpAddress& family, int type) const;
    // For UDP that seems to come from there.
    [[nodiscard]] sys::Fd reply_socket(const sys::IpEndpoint& from) const;
    // Only for the sandbox's.
    [[nodiscard]] bool has_listener(const sys::IpEndpoint& endpoint) const;
    std::vector<sys::Fd> ask_holder(const policy::HolderRequest& request) const; // NOLINT(*-nodiscard)
};

} // namespace gateway
