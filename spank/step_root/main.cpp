// The program that slurmstepd starts for each confined step. See protocol.hpp.
#include "spank/step_root/root_monitor.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

int main(int argc, char** argv) {
    return sys::guarded([&] {
        if (argc != 2 || argv[1] != std::string_view("supervise"))
            sys::fail("this program is for agent_sandbox.so's use only");
        // Slurm signals a step's processes by descent, and ours must outlast them.
        const sigset_t all = sys::relayed_signals();
        sigprocmask(SIG_BLOCK, &all, nullptr);
        sys::fork_child(spank::run_root_monitor);
        return 0;
    });
}
