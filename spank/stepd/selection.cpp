#include "spank/stepd/selection.hpp"

#include "policy/wire/ticket.hpp"
#include "spank/stepd/job_space.hpp"
#include "spank/stepd/step_facts.hpp"
#include "spank/submit/submitter.hpp"

namespace spank {
namespace {

// slurmstepd itself sets a batch step's variables. Another step has whatever its srun sent.
JobRecord record_of(spank_t handle) {
    if (!is_batch(handle)) return ask_controller(handle);
    const sys::Environment environment = environment_of(handle);
    return {sys::lookup(environment, "SLURM_JOB_PARTITION"), sys::lookup(environment, "SLURM_JOB_ACCOUNT"),
            false, ""};
}

bool is_forced(spank_t handle, const Site& site) {
    if (site.forces(item_of<uid_t>(handle, S_JOB_UID), groups_of(handle))) return true;
    if (!site.asks_controller()) return false;
    const JobRecord job = record_of(handle);
    const auto is_job_account = [&](const std::string& account) {
        return sys::lower(account) == sys::lower(job.account);
    };
    return sys::contains(site.partitions, job.partition) ||
           std::ranges::any_of(site.accounts, is_job_account) || (site.lookup && job.is_tagged);
}

} // namespace

std::optional<std::string> select_step(spank_t handle, const Site& site) {
    char first = 0;
    if (option_given() || spank_getenv(handle, policy::ticket_variable, &first, 1) != ESPANK_ENV_NOEXIST) {
        std::string ticket = sys::lookup(environment_of(handle), policy::ticket_variable);
        if (ticket.empty())
            sys::fail("the job has no ticket; submit it from inside agent-sandbox, or with --agent-sandbox");
        // Only the batch step's ticket is kept for the job's later steps.
        if (site.lookup && is_batch(handle)) JobSpace(handle).keep_ticket(ticket);
        return ticket;
    }
    if (auto kept = site.lookup ? JobSpace(handle).kept_ticket() : std::nullopt) return kept;
    return is_forced(handle, site) ? std::optional("") : std::nullopt;
}

} // namespace spank
