#pragma once

#include "sandbox/backends/backend.hpp"
#include "sys/socket.hpp"

namespace sandbox {

// The sandbox's first process. It builds the root and then only reaps orphans. When its owner lets go of it,
// or dies, it exits, and the kernel ends everything in the sandbox.
class NativeBackend final : public Backend {
public:
    // Where the right to mount comes from.
    enum class Privilege : std::uint8_t { user_namespace, capability };

    // The process starts at once and waits for its plan, so the caller can drop the capability before it
    // plans. Throws if this host allows no user namespace.
    //
    // A fork into a PID namespace whose first process has gone fails, and Slurm then drains the node. So with
    // the capability, the keeper is beyond the user's signals once it has built the root, and outlives its
    // owner until BIRTHS is readable.
    explicit NativeBackend(Privilege privilege, int tasks_forked = -1);
    ~NativeBackend() override { end(); }

    // Gives the sandbox the network namespace that the plan asks for, if any. If this host cannot, strikes
    // that from CAPTURES and returns false, and the keeper is of no more use.
    bool open_network(const policy::Network& network, policy::Captures& captures);

    void start_building(policy::Layout layout, bool private_ipc,
                        const std::vector<Endpoint>& endpoints) override;
    std::vector<sys::Fd> await_namespaces() override;
    int run(const JoinInfo& join_info, const Invocation& invocation, const std::vector<int>& inherited,
            const Waiter& wait) override;
    void end() noexcept override;

    std::string network_problem; // why open_network has returned false

private:
    sys::Fd socket_;
};

// Its next message; none if it has ended. Throws if it takes too long.
std::optional<sys::Message> await_keeper(int socket);

} // namespace sandbox
