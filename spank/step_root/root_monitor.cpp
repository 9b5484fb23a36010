#include "spank/step_root/root_monitor.hpp"

#include "spank/protocol.hpp"
#include "spank/step_root/cgroups.hpp"
#include "spank/step_root/map_server.hpp"
#include "spank/step_user/supervision.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <csignal>

#include <fcntl.h>
#include <unistd.h>

namespace spank {
namespace {

constexpr std::chrono::seconds time_to_end{10};

// The supervisor's process, for as long as it is root.
int start_supervisor(const MonitorRequest& request, int monitor, int tasks_forked) {
    try {
        sys::allow_owner_in_umask();
        // We have inherited slurmstepd's exemption from the out-of-memory killer.
        sys::write_all(sys::open_file("/proc/self/oom_score_adj", O_WRONLY).get(), "0");
        // Only root can enter the scratch directory's parent, so the keeper finds it as its working
        // directory.
        if (!request.scratch.empty())
            sys::check(chdir(request.scratch.c_str()), "cannot enter ", request.scratch);
        sys::become_user_who_mounts(request.user, request.groups.at(0),
                                    {request.groups.begin() + 1, request.groups.end()});
    } catch (const std::exception& error) {
        return refuse_step(error.what());
    }
    return supervise_step(request, monitor, tasks_forked);
}

void attach_to_tasks(Cgroups& cgroups, const Egress& egress, const MapServer& maps, sys::Fd tasks_forked) {
    while (const auto message = sys::receive_message(monitor_socket)) {
        tasks_forked.close(); // slurmstepd names the first task when it has forked them all
        sys::send_message(monitor_socket, sys::error_of([&] {
                              if (maps.is_filled())
                                  cgroups.attach_programs(sys::decode<pid_t>(message->bytes),
                                                          egress.programs);
                          }));
    }
}

} // namespace

int run_root_monitor() {
    Cgroups cgroups;
    Egress egress;
    sys::Fd to_supervisor;
    sys::Pipe tasks_forked;
    pid_t supervisor = 0;
    try {
        const auto request = sys::receive<MonitorRequest>(monitor_socket, "slurmstepd");
        auto sockets = sys::socket_pair();
        tasks_forked = sys::make_pipe();
        supervisor = cgroups.fork_outside_step([&] {
            close(monitor_socket);
            sockets.first.close();
            tasks_forked.write.close();
            return start_supervisor(request, sockets.second.get(), tasks_forked.read.get());
        });
        to_supervisor = std::move(sockets.first);
    } catch (const std::exception& error) {
        sys::guarded([&] { return refuse_step(error.what()); });
    }
    close(supervisor_socket);
    close(view_socket);
    sys::guarded([&] {
        if (cgroups.is_usable()) egress = load_egress();
        const MapServer maps(egress.maps, to_supervisor.get());
        cgroups.speed_up_moves(monitor_socket);
        attach_to_tasks(cgroups, egress, maps, std::move(tasks_forked.write));
    });
    tasks_forked.write.close();
    if (supervisor > 0) {
        // The user can stop the supervisor with SIGSTOP, so it is killed after a while.
        if (!sys::wait_readable({to_supervisor.get()}, time_to_end)) kill(supervisor, SIGKILL);
        sys::wait_for(supervisor);
    }
    cgroups.release(egress.programs);
    return 0;
}

} // namespace spank
