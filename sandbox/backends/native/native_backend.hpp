// The native backend builds a sandbox from namespaces and mounts. Its keeper is the sandbox's first process,
// which builds the root and then only reaps orphans. When its owner ends it or dies, the kernel ends
// everything in the sandbox.
#pragma once

#include "sandbox/backends/backend.hpp"
#include "sys/socket.hpp"

namespace sandbox {

class NativeBackend final : public Backend {
public:
    // Where the right to mount comes from.
    enum class Privilege : std::uint8_t { user_namespace, capability };

    // The process starts at once and waits for its plan, so the caller can drop the capability before it
    // plans. Throws if this host allows no user namespace.
    //
    // A fork into a PID namespace whose first process has gone fails, and Slurm then drains the node. So with
    // the capability, the keeper becomes nobody, whom the user cannot signal. It also outlives its owner
    // until TASKS_FORKED is readable.
    explicit NativeBackend(Privilege privilege, int tasks_forked = -1);
    ~NativeBackend() override { end(); }

    // Has the keeper start on what open_network will ask for, while the caller plans the rest.
    void begin_network(const policy::Network& network);
    // Gives the sandbox the network namespace that the plan asks for, if any. If this host cannot, removes
    // that way from CAPTURES and returns false. The caller must then plan again, with a new NativeBackend.
    bool open_network(const policy::Network& network, policy::Captures& captures);

    void start_building(policy::Layout layout, bool private_ipc,
                        const std::vector<Endpoint>& endpoints) override;
    std::vector<sys::Fd> await_namespaces() override;
    int run(const JoinInfo& join_info, const Invocation& invocation, const std::vector<int>& inherited,
            const Waiter& wait) override;
    [[nodiscard]] bool was_killed() const override;
    void end() noexcept override;

    std::string network_problem; // why open_network has returned false

private:
    sys::Fd socket_;
    std::optional<policy::Network> begun_;
};

// The next message from a keeper or its helper; none if that has ended. Throws after 30 seconds.
std::optional<sys::Message> await_keeper(int socket);

} // namespace sandbox
