#include "spank/submitter.hpp"

#include "build_config.hpp"
#include "policy/ticket.hpp"
#include "sys/account.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <array>
#include <cstring>

#include <unistd.h>

namespace spank {
namespace {

struct Choice {
    bool given = false;
    const char* project = "";
    bool by_variable = false;
    bool asked = false, served = false;
};
Choice choice; // NOLINT(*-avoid-non-const-global-variables): Slurm's callbacks carry no state

bool is_salloc() { return program_invocation_short_name == std::string_view("salloc"); }

int take_option(int /*value*/, const char* argument, int /*remote*/) {
    // Without an argument, the option is inherited as this text.
    const bool named = argument != nullptr && std::string_view(argument) != "(null)";
    choice.given = true;
    choice.project = named ? strdup(argument) : "";
    return choice.project == nullptr ? -1 : 0;
}

// As with Slurm's own options, the command line and directives come first, and then the command's own
// variable.
void take_variables() {
    const char* own = spank_context() == S_CTX_LOCAL ? "SRUN_AGENT_SANDBOX" : "SBATCH_AGENT_SANDBOX";
    const char* value = getenv(is_salloc() ? "SALLOC_AGENT_SANDBOX" : own);
    if (value == nullptr) value = getenv("SLURM_AGENT_SANDBOX");
    if (choice.given || value == nullptr || value == std::string_view("0")) return;
    if (take_option(0, value == std::string_view("1") ? "" : value, 0) < 0) throw std::bad_alloc();
    choice.by_variable = true;
}

std::vector<gid_t> own_groups() {
    std::vector<gid_t> ids;
    for (const auto& group : sys::current_groups()) ids.push_back(group.id);
    return ids;
}

// Slurm would store these with the job. What salloc starts is outside the sandbox, and keeps them until it
// submits.
constexpr const char* secret_names = "AGENT_SANDBOX_SECRET_NAMES";

void drop_secrets(const std::string& names) {
    if (is_salloc() && !names.empty()) setenv(secret_names, names.c_str(), 1);
    for (const auto& name : sys::words(is_salloc() ? "" : names)) unsetenv(name.c_str());
}

// In a program of its own, to keep the config parser out of this library.
std::optional<std::string> ask_step_program(const sys::Strings& arguments) {
    const sys::Said said = sys::run_and_hear(
        {build::step_program, arguments, sys::current_environment(), {-1, sys::heard, STDERR_FILENO}},
        2 * policy::max_ticket_size);
    if (said.status != 0) return std::nullopt;
    const sys::Strings lines = sys::split(said.text, '\n');
    drop_secrets(lines.at(1));
    return lines.at(0);
}

} // namespace

int register_option(spank_t handle) noexcept {
    // spank_option has no const members.
    static std::array<char, 16> name{"agent-sandbox"};
    static std::array<char, 16> argument{"[PROJECT_DIR]"};
    static std::array<char, 128> usage{};
    // `agent-sandbox doctor` looks for the release here.
    (void)std::snprintf(usage.data(), usage.size(),
                        "Confine the job to PROJECT_DIR, or the current directory (agent-sandbox %s).",
                        build::version);
    spank_option option{name.data(), argument.data(), usage.data(), 2, 0, take_option};
    if (spank_context() != S_CTX_LOCAL && spank_context() != S_CTX_ALLOCATOR &&
        spank_context() != S_CTX_REMOTE)
        return 0;
    return spank_option_register(handle, &option) == ESPANK_SUCCESS ? 0 : -1;
}

bool option_given() { return choice.given; }

int prepare_submission(spank_t handle, const Site& site) {
    take_variables();
    const sys::Environment environment = sys::current_environment();
    std::string ticket = sys::lookup(environment, policy::ticket_variable);
    if (!ticket.empty()) drop_secrets(sys::lookup(environment, secret_names));
    // Such an srun takes its options and environment from a task.
    const bool forced = site.forces(getuid(), site.groups.empty() ? std::vector<gid_t>{} : own_groups());
    if (environment.contains("SLURM_PMI2_SPAWNER_JOBID") &&
        (choice.given || !ticket.empty() || forced || site.asks_controller()))
        sys::fail("a job that may be confined cannot spawn tasks through PMI-2; use --mpi=pmix");
    // This runs once for each component, and Slurm takes the environment from the first.
    const bool first = !std::exchange(choice.asked, true);
    if (first && !choice.given && ticket.empty() && forced)
        return ask_step_program({"step", "check"}) ? 0 : 1;
    if (!choice.given || std::exchange(choice.served, true)) return 0;
    if (!first)
        sys::fail(
            "--agent-sandbox confines the whole of a heterogeneous job; give it with the first component");

    // An srun under salloc inherits the option, and keeps the allocation's project wherever it is typed.
    const bool inherited =
        environment.contains("SLURM_JOB_ID") && !ticket.empty() &&
        (*choice.project == '\0' || choice.by_variable ||
         sys::lookup(environment, "_SLURM_SPANK_OPTION_agent_sandbox_agent_sandbox") == choice.project);
    if (!inherited)
        ticket = ask_step_program({"step", "ticket", sys::under(sys::current_directory(), choice.project)})
                     .value_or("");
    if (ticket.empty()) return 1;
    sys::check(setenv(policy::ticket_variable, ticket.c_str(), 1), "cannot set ", policy::ticket_variable);
    constexpr std::string_view prefix = "SLURM_SPANK_"; // Slurm adds it
    if (spank_job_control_setenv(handle, policy::ticket_variable + prefix.size(), ticket.c_str(), 1) !=
        ESPANK_SUCCESS)
        sys::fail("Slurm would not carry the job's ticket");
    if (is_salloc())
        sys::report("warning: salloc's own shell runs outside the sandbox; the steps that it starts with "
                    "srun are confined");
    return 0;
}

} // namespace spank
