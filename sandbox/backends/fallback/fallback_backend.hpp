// The backend that has bwrap, firejail or Landlock build the sandbox. There are no namespaces of ours to
// join, so the keeper is a program that starts inside, and it is the command's signal relay too.
#pragma once

#include "sandbox/backends/backend.hpp"
#include "sandbox/backends/fallback/home_view.hpp"
#include "sandbox/backends/fallback/host_root.hpp"
#include "sandbox/run/command.hpp"
#include "sandbox/run/signal_relay.hpp"

namespace sandbox {

// What the program is sent, once it has answered with its PID namespace, its root and its mount namespace.
struct KeeperRequest {
    Confinement confinement;
    Invocation invocation;
    std::vector<int> numbers; // that the attached descriptors get in the command
};

// As /proc names that of this process.
std::string own_pid_namespace();

class FallbackBackend final : public Backend {
public:
    FallbackBackend(const policy::Session& session, const policy::Plan& plan);
    ~FallbackBackend() override { end(); }

    void start_building(policy::Layout layout, bool private_ipc,
                        const std::vector<Endpoint>& endpoints) override;
    std::vector<sys::Fd> await_namespaces() override;
    int run(const JoinInfo& join_info, const Invocation& invocation, const std::vector<int>& inherited,
            const Waiter& wait) override;
    void end() noexcept override;

private:
    const policy::Session& session_;
    const policy::Plan& plan_;
    HostRoot files_;
    std::optional<HomeView> view_;
    std::vector<Expectation> expectations_;
    sys::Fd socket_;
};

} // namespace sandbox
