#include "chaperon/commands/commands.hpp"

#include "chaperon/failure.hpp"
#include "chaperon/request/client.hpp"
#include "chaperon/scope/scope.hpp"

namespace chaperon {
namespace {

struct Command {
    std::string_view name;
    int (*handler)(const Caller&);
    // With a handler, how the real command starts its complaint about a job id. Without, why there is none.
    std::string_view text = {};
};

constexpr auto commands = std::to_array<Command>({
    {"sbatch", sbatch},
    {"srun", srun, "srun: error: Invalid --jobid: "},
    {"salloc", salloc},
    {"squeue", squeue, "squeue: error: Invalid job id: "},
    {"scancel", scancel, "scancel: error: Invalid job id "},
    {"scontrol", scontrol, "Invalid job id specified for job "},
    {"sacct", sacct, "sacct: fatal: Bad job/step specified: "},
    {"sacctmgr", sacctmgr},
    {"sinfo", sinfo},
    {"sstat", sstat, "sstat: fatal: Bad job/step specified: "},
    {"sprio", sprio, "sprio: error: Invalid job id: "},
    {"sshare", sshare},
    {"sdiag", sdiag},
    {"sattach", sattach, "sattach: fatal: Bad job/step specified: "},
    {"sbcast", sbcast, "sbcast: fatal: Bad job/step specified: "},
    {"scrontab", nullptr, "its jobs would run outside the sandbox; use sbatch --begin instead"},
    {"scrun", nullptr, "its containers would run outside the sandbox; use srun instead"},
    {"strigger", nullptr, "its programs would run outside the sandbox; use sbatch --dependency instead"},
    {"sreport", nullptr, "it reports on other users; use sacct instead"},
});
static_assert(commands.size() == policy::slurm_commands.size());

} // namespace

int dispatch(const Caller& caller) {
    const std::string& name = caller.request.command;
    const auto* command = std::ranges::find(commands, name, &Command::name);
    if (command == commands.end())
        sys::fail("\"", name, "\" is not a Slurm command; run this program under the name of one");
    if (command->handler == nullptr) deny(name, " is not allowed: ", command->text);
    if (caller.context.session.slurm_programs.empty())
        sys::fail("Slurm's commands were not on PATH at launch");
    try {
        return command->handler(caller);
    } catch (const InvalidReference& reference) {
        throw SlurmError(sys::cat(command->text, reference.what(), "\n"));
    } catch (const HelpWanted& help) {
        Client client(caller, name, {help.what()});
        return client.run();
    }
}

} // namespace chaperon
