#include "spank/step_root/root_monitor.hpp"

#include "spank/protocol.hpp"
#include "spank/step_root/cgroups.hpp"
#include "spank/step_root/map_server.hpp"
#include "spank/step_user/supervision.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <csignal>

#include <unistd.h>

namespace spank {
namespace {

constexpr std::chrono::seconds time_to_end{10};

void hold_tasks(Cgroups& cgroups, const Egress& egress, const MapServer& maps, sys::Fd births) {
    while (const auto message = sys::receive_message(warden_socket)) {
        births.close(); // slurmstepd names the first task when it has forked them all
        std::string error;
        try {
            if (maps.is_filled()) cgroups.hold(sys::decode<pid_t>(message->bytes), egress.programs);
        } catch (const sys::Error& failure) {
            error = failure.what();
        }
        sys::send_message(warden_socket, error);
    }
}

} // namespace

int be_warden() {
    Cgroups cgroups;
    Egress egress;
    sys::Fd lifeline;
    sys::Pipe births;
    pid_t supervisor = 0;
    try {
        const auto order = sys::receive<WardenOrder>(warden_socket, "slurmstepd");
        auto sockets = sys::socket_pair();
        births = sys::make_pipe();
        supervisor = cgroups.fork_sheltered([&] {
            close(warden_socket);
            sockets.first.close();
            births.write.close();
            return supervise_step(order, sockets.second.get(), births.read.get());
        });
        lifeline = std::move(sockets.first);
    } catch (const std::exception& error) {
        sys::guarded([&] { return refuse_step(error.what()); });
    }
    close(supervisor_socket);
    close(view_socket);
    sys::guarded([&] {
        if (cgroups.is_usable()) egress = load_egress();
        const MapServer maps(egress.maps, lifeline.get());
        cgroups.expect_move(warden_socket);
        hold_tasks(cgroups, egress, maps, std::move(births.write));
        return 0;
    });
    births.write.close();
    if (supervisor > 0) {
        // The user can stop it.
        if (!sys::wait_readable({lifeline.get()}, time_to_end)) kill(supervisor, SIGKILL);
        sys::wait_for(supervisor);
    }
    cgroups.release(egress.programs);
    return 0;
}

} // namespace spank
