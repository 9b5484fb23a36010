#include "sandbox/supervisor.hpp"

#include "seccomp/filter.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <sys/socket.h>

namespace sandbox {

Supervisor::Supervisor(const policy::Session& session, const policy::Plan& plan,
                       const sys::Environment& launch, const Step& step)
    : plan_(plan), briefing_{session, plan.layout, step.job, {}}, one_task_(step.one_task),
      listener_(sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK)) {
    for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER"})
        if (launch.contains(name)) briefing_.site_variables[name] = launch.at(name);
    if (step.staged_log) log_.emplace(session.staging_file(step.job));
}

Entrance Supervisor::build(Keeper& keeper) {
    Confinement confinement{seccomp::compile_filter(plan_.denied_syscalls), plan_.process_limit,
                            plan_.private_ipc, one_task_, plan_.variables};
    std::vector<Endpoint> endpoints{{policy::inside::chaperon_socket, listener_.get()}};
    if (log_) endpoints.push_back({policy::inside::log_socket, log_->socket()});
    return {keeper.build(plan_, endpoints), std::move(confinement)};
}

size_t Supervisor::serve_until(const std::vector<int>& fds) {
    while (true) {
        std::vector<int> watched = fds;
        watched.push_back(lifeline_ ? lifeline_.get() : listener_.get());
        watched.push_back(log_ ? log_->watched() : -1);
        const size_t ready = sys::wait_readable(watched).value_or(0);
        if (ready < fds.size()) return ready;
        if (ready > fds.size() && log_)
            log_->update();
        else if (lifeline_)
            bury_chaperon();
        else
            start_chaperon();
    }
}

void Supervisor::start_chaperon() {
    try {
        auto [ours, theirs] = sys::socket_pair();
        const sys::Fd briefing = sys::memory_file("briefing", sys::encode(briefing_));
        const std::string program = sys::under(policy::this_installation().programs, "chaperon");
        chaperon_ =
            sys::spawn({program, {"chaperon"}, {}, {briefing.get(), -1, -1, listener_.get(), theirs.get()}});
        lifeline_ = std::move(ours);
        started_ = std::chrono::steady_clock::now();
    } catch (const sys::Error& error) {
        sys::report(error.what());
        sys::accept_from(listener_.get());
    }
}

void Supervisor::bury_chaperon() {
    lifeline_.close();
    const int status = sys::wait_for(chaperon_);
    // One that cannot start would be started again and again for the same caller. Hang up on that one.
    if (WIFEXITED(status) || std::chrono::steady_clock::now() - started_ < std::chrono::milliseconds(100))
        sys::accept_from(listener_.get());
}

} // namespace sandbox
