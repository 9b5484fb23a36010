#include "chaperon/commands/salloc_helper.hpp"

#include "sys/environment.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

namespace chaperon {

int run_salloc_helper(int socket) {
    const sys::Fd signals = sys::watch_signals(sys::relayed_signals());
    sys::Environment variables = sys::current_environment();
    std::erase_if(variables, [](const auto& variable) {
        return !variable.first.starts_with("SLURM_") || variable.first == "SLURM_HOSTFILE";
    });
    sys::send(socket, variables);
    while (sys::wait_readable({socket, signals.get()}) == 1)
        sys::send(socket, sys::read_signal(signals.get()));
    const auto status = sys::receive_message(socket);
    if (!status) return 1;
    sys::exit_like(sys::decode<int>(status->bytes));
}

} // namespace chaperon
