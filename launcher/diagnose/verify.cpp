// A site's acceptance test. Each probe runs without a sandbox first, and counts only if it works there.
#include "host/this_host.hpp"
#include "launcher/diagnose/canaries.hpp"
#include "launcher/diagnose/findings.hpp"
#include "policy/model/backends.hpp"
#include "policy/plan/plan.hpp"
#include "sys/background_command.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"
#include "sys/signals.hpp"

#include <filesystem>

namespace launcher {
namespace {

class Verifier {
public:
    Verifier(const policy::Launch& launch, const policy::Session& session)
        : session_(session), slurm_(session.slurm_programs) {
        const slurm::Site site = slurm::inspect_site(host::ThisHost(), slurm_);
        canaries_.plant(launch.project, session.home, site);
        const host::Installation installation = host::this_installation();
        const std::string prober = canaries_.project + "/prober";
        std::filesystem::copy_file(installation.programs + "/prober", prober);
        // The first must work inside, or the rest would prove nothing.
        prober_ = {prober, "write:" + canaries_.project + "/writable"};
        sys::create_file(canaries_.project + "/writable", "", 0600);
        for (const auto& probe : canaries_.probes) prober_.push_back(probe.attempt);
        launcher_ = {installation.launcher, "--quiet", "--project-dir", canaries_.project};
        for (const auto& flag : launch.flags.assignments)
            if (flag.setting->name == "sandbox_backend" || flag.setting->name == "network_filter_mode")
                sys::append(launcher_, {flag.origin, flag.values[0].text});
        // An agent that is working here could have replaced the copy.
        sys::Strings unconfined = prober_;
        unconfined[0] = installation.programs + "/prober";
        sys::BackgroundCommand control(unconfined, canaries_.environment);
        if (!control.succeeds(verify_timeout, signals_.get()))
            sys::fail("cannot run ", unconfined[0], ": ", control.error_text());
        control_ = sys::words(control.output());
    }

    void try_launch() {
        sys::BackgroundCommand process(sys::concat(launcher_, prober_), canaries_.environment);
        judge("launch", process, 0, false);
    }

    // The sandbox comes first, since the control has the entry mounted.
    void try_automounts() {
        const policy::Plan plan = policy::make_plan(session_, host::ThisHost(), host::this_installation());
        const std::vector<sys::MountPoint> mounts = sys::own_mount_points();
        for (const auto& map : plan.automounts)
            for (const auto& name : sys::list_directory(map)) {
                const std::string entry = sys::under(map, name);
                const policy::Mount* grant = plan.layout.mount_of(entry);
                if (std::ranges::count(mounts, entry, &sys::MountPoint::path) > 0 || !grant->shows_host())
                    continue;
                const sys::Strings look{"/bin/ls", "-d", entry + "/."};
                sys::BackgroundCommand inside(sys::concat(launcher_, look));
                const std::string claim = entry + " is automounted when it is used";
                if (inside.succeeds(verify_timeout, signals_.get()))
                    findings.push_back({"launch", Verdict::works, claim});
                else if (sys::BackgroundCommand(look).succeeds(verify_timeout, signals_.get()))
                    findings.push_back({"launch", Verdict::failed, claim, inside.error_text()});
                else
                    findings.push_back(
                        {"launch", Verdict::untested, claim, "it fails without a sandbox too"});
                break;
            }
    }

    void try_jobs() {
        if (slurm_.empty()) {
            findings.push_back({"jobs", Verdict::failed, "there is no sbatch on PATH"});
            return;
        }
        const sys::Strings options{"--time=2", "--job-name=" + canaries_.name,
                                   "--chdir=" + canaries_.project};
        const std::string probes = sys::shell_words(prober_);
        sys::create_file(canaries_.project + "/job",
                         sys::cat("#!/bin/sh\n", probes, "\nsrun --ntasks=1 ", probes, "\n"), 0700);
        const std::string submit =
            sys::cat("sbatch --quiet --wait --output=out ", sys::shell_words(options), " job >&2; cat out");
        sys::BackgroundCommand batch(sys::concat(launcher_, {"sh", "-c", submit}), canaries_.environment);
        sys::BackgroundCommand step(
            sys::concat(sys::concat(launcher_, sys::concat({"srun"}, options)), prober_),
            canaries_.environment);
        std::optional<sys::BackgroundCommand> by_hand;
        if (sys::BackgroundCommand help({slurm_ + "/srun", "--help"});
            help.succeeds(verify_timeout) && sys::includes(help.output(), "--agent-sandbox"))
            by_hand.emplace(
                sys::concat(sys::concat({slurm_ + "/srun", "--agent-sandbox=" + canaries_.project}, options),
                            prober_),
                canaries_.environment);
        judge("sbatch", batch, 0, true);
        judge("step in a job", batch, 1, true);
        judge("srun", step, 0, true);
        if (by_hand) judge("--agent-sandbox", *by_hand, 0, true);
        sys::append(findings, check_site({session_, launcher_, canaries_.name, signals_.get()}));
        sys::BackgroundCommand({slurm_ + "/scancel", "--quiet", "--name=" + canaries_.name})
            .succeeds(std::chrono::seconds(5));
    }

    Findings findings;

private:
    void judge(const std::string& place, sys::BackgroundCommand& process, size_t line, bool is_job) {
        sys::Strings lines =
            process.succeeds(verify_timeout, signals_.get()) ? sys::lines(process.output()) : sys::Strings{};
        // A TaskProlog may print lines of its own.
        std::erase_if(lines, [](const std::string& text) { return !text.starts_with("backend="); });
        const sys::Strings answers = line < lines.size() ? sys::words(lines[line]) : sys::Strings{};
        if (answers.size() != control_.size() || answers[1] != "worked") {
            findings.push_back({place, Verdict::failed, "The probes run, and can write to the project",
                                process.error_text()});
            return;
        }
        const auto* backend = std::ranges::find_if(
            policy::backends, [&](auto it) { return answers[0] == "backend=" + policy::name_of(it); });
        for (size_t i = 0; i < canaries_.probes.size(); ++i) {
            const Probe& probe = canaries_.probes[i];
            if (is_job && !probe.in_jobs) continue;
            if (control_[i + 2] != "worked")
                findings.push_back({place, Verdict::untested, probe.claim, "it fails without a sandbox too"});
            else if (answers[i + 2] != "worked")
                findings.push_back({place, Verdict::held, probe.claim});
            else if (backend != policy::backends.end() && !probe.protection.empty() &&
                     !policy::provides(*backend, probe.protection))
                findings.push_back(
                    {place, Verdict::absent, probe.claim,
                     sys::cat("the ", policy::name_of(*backend), " backend does not provide it")});
            else
                findings.push_back({place, Verdict::failed, probe.claim,
                                    "`agent-sandbox config show` may have the setting that allows it"});
        }
    }

    // So that an interrupted run clears up too.
    sys::Fd signals_ = sys::watch_signals(sys::signal_set({SIGINT, SIGTERM, SIGHUP}));
    const policy::Session& session_;
    Canaries canaries_;
    std::string slurm_;
    sys::Strings prober_, launcher_, control_;
};

} // namespace

Findings verify(const policy::Launch& launch, bool with_jobs) {
    sys::Strings warnings;
    const policy::Session session =
        policy::load_session(host::ThisHost(), host::this_installation(), launch, warnings);
    Verifier verifier(launch, session);
    verifier.try_launch();
    verifier.try_automounts();
    if (with_jobs) verifier.try_jobs();
    return verifier.findings;
}

} // namespace launcher
