// The gateway: all that leaves a sandbox's network passes through it.
//
//     gateway                      serves, with its config on stdin
//     gateway authority HOST...    prints a new authority's certificate, and writes all of it to descriptor 3
#include "audit/log.hpp"
#include "audit/recorder.hpp"
#include "gateway/gateway.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gateway {
namespace {

using Role = policy::GatewayConfig::Role;

int print_authority(const sys::Strings& hosts) {
    const Authority authority = make_authority(hosts);
    sys::write_all(policy::service_exit_socket, authority.key + authority.certificate);
    sys::write_all(STDOUT_FILENO, authority.certificate);
    return 0;
}

Task<> end_with_supervisor(Gateway& gateway) {
    Socket exit_socket{sys::Fd(policy::service_exit_socket)};
    while (take_updates(gateway)) co_await exit_socket.readable();
    try {
        if (sys::contains(gateway.config.roles, Role::docker)) co_await clear_docker(gateway);
    } catch (const std::exception& error) {
        audit::log(audit::Level::warn, error.what());
    }
    co_await gateway.secrets.await_refreshes();
    co_await gateway.logins.await_exchanges();
    _exit(0); // without waiting for look-ups
}

int serve() {
    umask(077);
    (void)std::signal(SIGPIPE, SIG_IGN);
    sys::raise_soft_limits();
    Gateway gateway(
        sys::decode<policy::GatewayConfig>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the service's config")));
    audit::use_recorder(policy::service_recorder);
    audit::open_log_when_needed(gateway.config.session, "gateway");
    int fd = policy::first_service_socket;
    for (const Role role : gateway.config.roles) {
        if (role == Role::user_namespace)
            gateway.inside->user_namespace = fd;
        else if (role == Role::network_namespace)
            gateway.inside->network_namespace = fd;
        else if (role == Role::redirected_flows)
            gateway.redirected_flows.socket = fd;
        else if (role == Role::request_socket)
            gateway.request_socket = fd;
        else if (role == Role::authority)
            gateway.tls.authority = sys::read_file(sys::fd_path(fd));
        else if (role == Role::names)
            gateway.judge.keep_names_in(fd);
        else if (role == Role::brokered)
            start(serve_broker(gateway, Socket(sys::Fd(fd))));
        else if (role == Role::held_flows)
            start(serve_held_flows(gateway, Socket(sys::Fd(fd))));
        else if (role == Role::captured || sys::option_of(fd, SO_TYPE) == SOCK_DGRAM)
            start(serve_captured(gateway, Socket(sys::Fd(fd)), gateway.inside));
        else
            start(serve_listener(gateway, Socket(sys::Fd(fd)), role, gateway.inside));
        fcntl(fd++, F_SETFD, FD_CLOEXEC);
    }
    // No core dump may hold a secret.
    if (!gateway.tls.authority.empty()) sys::forbid_core_dumps();

    start(end_with_supervisor(gateway));
    run();
    return 0;
}

} // namespace
} // namespace gateway

int main(int argc, char** argv) {
    return sys::guarded(
        [&] { return argc > 2 ? gateway::print_authority({argv + 2, argv + argc}) : gateway::serve(); });
}
