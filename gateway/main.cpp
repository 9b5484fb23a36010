// The gateway: all that leaves a sandbox's network passes through it.
#include "gateway/gateway.hpp"
#include "policy/log.hpp"
#include "sys/record.hpp"

#include <csignal>

#include <sys/stat.h>
#include <unistd.h>

namespace gateway {
namespace {

using Role = policy::GatewayBriefing::Role;

int serve() {
    umask(077);
    (void)std::signal(SIGPIPE, SIG_IGN);
    sys::allow_all_descriptors();
    Gateway gateway(
        sys::decode<policy::GatewayBriefing>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the briefing")));
    policy::open_log_when_needed(gateway.briefing.session, "gateway");
    int fd = policy::first_service_socket;
    for (const Role role : gateway.briefing.roles) {
        if (role == Role::user_namespace)
            gateway.inside.user_namespace = fd;
        else if (role == Role::network_namespace)
            gateway.inside.network_namespace = fd;
        else if (role == Role::passes)
            gateway.passes.map = fd;
        else if (sys::option_of(fd, SO_TYPE) == SOCK_DGRAM)
            start(serve_datagrams(gateway, Socket(sys::Fd(fd))));
        else
            start(serve_listener(gateway, Socket(sys::Fd(fd)), role));
        ++fd;
    }
    run_until(policy::service_lifeline);
    _exit(0); // without waiting for look-ups
}

} // namespace
} // namespace gateway

int main() { return sys::guarded(gateway::serve); }
