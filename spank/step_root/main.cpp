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
        sys::block_relayed_signals();
        sys::fork_child(spank::run_root_monitor);
    });
}
